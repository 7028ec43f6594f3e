"""`hajer.instrument`: the model clients and frameworks that the application imports, and no others."""


def instrument() -> None:
    """Trace every OpenAI and Anthropic client, and the tools and model calls of the frameworks that Hajer knows.

    None of them is imported for this.
    """
    from hajer.tracing import chosen

    chosen.choose_all()
    patch_on_import()


def patch_on_import() -> None:
    from hajer.tracing import frameworks
    from hajer.tracing.imports import when_imported
    from hajer.tracing.models.vendors import VENDORS

    for vendor in VENDORS:
        when_imported(vendor.name, vendor.install_or_warn)
    frameworks.patch_on_import()
