"""The simulated arm, which drives a server through `cmac_client` alone."""
