from hajer.cli.main import main

# The server's judging process loads this file too.
if __name__ == "__main__":
    main()
