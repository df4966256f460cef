"""The jobs. Only here are the stages combined and repeated."""
