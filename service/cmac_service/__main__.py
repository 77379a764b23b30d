from cmac_service.cli.main import main

raise SystemExit(main())
