import sys

from srsbeams.cli import main

sys.exit(main())
