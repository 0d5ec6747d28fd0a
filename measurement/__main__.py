from measurement.cli import main

main()
