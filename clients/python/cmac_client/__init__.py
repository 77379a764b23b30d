"""Clients for cmac-service."""
