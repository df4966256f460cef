from enginekit.images import *  # noqa: F403
