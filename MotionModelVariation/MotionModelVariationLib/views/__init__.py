"""What the result views draw: images, arrows, surfaces and plots. All of it is ordinary scene nodes."""
