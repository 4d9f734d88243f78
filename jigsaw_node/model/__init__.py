"""What is learned: the map, its file, its cameras and their lenses."""
