"""The networks of Skrobala and Malicki (2014): their inputs, coding, training and proposals."""
