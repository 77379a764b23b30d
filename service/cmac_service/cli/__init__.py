"""The `cmac-service` command."""
