from hajer.cli.main import main

main()
