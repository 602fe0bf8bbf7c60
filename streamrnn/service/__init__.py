"""What a running command shows and takes over HTTP. The run writes, and the server's threads only read."""
