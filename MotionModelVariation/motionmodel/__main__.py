import sys

from motionmodel.cli import main

sys.exit(main())
