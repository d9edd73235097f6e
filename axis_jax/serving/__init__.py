"""Getting a policy to a robot: the server, and the export formats."""
