from fabdispatch.cli import main

main()
