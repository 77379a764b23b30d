"""What `serve` can be told. Each field is a flag, and an environment variable that starts with CMAC_."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, FilePath, SecretStr, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from cmac_service.hosting.limits import Limits
from cmac_service.storage.thinning import HISTORY_BYTES


def check_token(token: SecretStr) -> SecretStr:
    """The token, if a header can carry it and it is not too short."""
    if not re.fullmatch(r"[!-~]{8,512}", token.get_secret_value()):
        raise ValueError("a token is 8 to 512 printable ASCII characters, without spaces")
    return token


def _split(given: Any) -> Any:
    return given.replace(",", " ").split() if isinstance(given, str) else given


Token = Annotated[SecretStr, AfterValidator(check_token)]
Words = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Numbers = Annotated[list[Annotated[int, Field(ge=0)]], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="CMAC_", env_ignore_empty=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    """address to listen on; any but loopback needs a token"""
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    """0 takes a free one"""
    data: Path = Field(default_factory=lambda: user_data_path("cmac-service"))
    """folder for the models (default: cmac-service in your user data folder)"""
    models: FilePath | None = None
    """JSON or TOML file of models to create at start"""
    snapshot_interval: Annotated[float, Field(gt=0)] = 60.0
    """seconds between snapshots of a model that is learning"""
    history_budget: ByteSize = ByteSize(HISTORY_BYTES)
    """disk for one model's automatic snapshots"""
    grace: Annotated[float, Field(ge=1, le=3600)] = 8.0
    """seconds from SIGTERM to the exit, at most; Docker waits for 10"""
    keep_deleted_days: Annotated[float, Field(ge=0)] = 7.0
    """how long a deleted model can be recovered"""
    token: Token | None = None
    """the admin token; other users can see flags, so prefer CMAC_TOKEN"""
    token_file: Path | None = None
    """where the admin token is read from, or made, if none is given (default: `token` in the data folder)"""
    control_token: Token | None = None
    """a token that can also step, update, freeze and save"""
    read_token: Token | None = None
    """a token that can only look and predict"""
    allow_hosts: Words = []
    """more names that this server may be reached by, with commas between"""
    allow_origins: Words = []
    """other web origins whose pages may call it, such as https://lab.example"""
    tls_cert: FilePath | None = None
    """PEM certificate chain; serves https and wss"""
    tls_key: FilePath | None = None
    """its private key, unless the same file holds it"""
    cpus: Numbers = []
    """run only on these CPUs, such as 2,3 (Linux)"""
    priority: Annotated[int, Field(ge=1, le=99)] | None = None
    """SCHED_FIFO priority of the thread that answers (Linux)"""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """debug, info, warning or error"""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError("--tls-key needs --tls-cert")
        given = [token for token in (self.token, self.control_token, self.read_token) if token]
        if len(set(given)) < len(given):
            raise ValueError("each role needs a token of its own")
        for origin in self.allow_origins:
            if not re.fullmatch(r"https?://[^/*\s]+", origin):
                raise ValueError(f"an origin looks like https://lab.example:8443, got {origin!r}")
        return self
