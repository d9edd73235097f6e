"""Live interaction: rooms that run in real time, and their WebSocket and TCP clients."""
