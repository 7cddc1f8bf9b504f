"""One module for each way of storing cameras. Every reader returns a `Capture`."""
