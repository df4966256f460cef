"""Files in and out: structures, CT, plans, doses, tables and models."""
