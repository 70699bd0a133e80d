from kvteach.cli import main

raise SystemExit(main())
