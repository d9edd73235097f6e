"""One module for each page, with its `router`. `server.ROUTERS` lists them."""
