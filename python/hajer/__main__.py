def main() -> None:
    try:
        import signal

        from hajer.cli import exit_at_once

        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, exit_at_once)
        from hajer.cli.main import main as run

        run()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


# The server's judging process loads this file too.
if __name__ == "__main__":
    main()
