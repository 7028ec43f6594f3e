from sdk_fixtures import app, fresh_sdk, platform, spans  # noqa: F401
