"""`axis web`: the server, and the pages that it serves. Their source is in `client/`."""
