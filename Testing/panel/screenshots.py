"""Follow the tutorial on the sample course, and take its pictures: ``xvfb-run -a python -m panel.screenshots``.

Run it in the Testing folder.
"""

from PIL import Image

import host
from panel.user import MODULE, ROOT, User

FOLDER = ROOT / "Resources" / "Screenshots"


def main():
    app = host.start()
    user = User(app)
    ui = user.ui

    def shoot(path, widget=None):
        app.screenshot(path, widget)
        Image.open(path).convert("RGB").save(path, optimize=True)

    app.show()
    user.press("sample")
    shoot(FOLDER / "sample.png")
    user.press("run")
    shoot(FOLDER / "overview.png")
    thumbnail = MODULE.parent / "Resources" / "Icons" / "BreathingThoraxCourse.png"
    shoot(thumbnail, user.view("RightCoronal").sliceView())
    Image.open(thumbnail).resize((235, 200), Image.LANCZOS).save(thumbnail)

    user.choose("layout", "Two days")
    for box in (ui.arrowsCheck, ui.unexplainedCheck):
        app.click(box)
    shoot(FOLDER / "unexplained.png")
    for box in (ui.arrowsCheck, ui.unexplainedCheck):
        app.click(box)

    user.choose("layout", "Breathing signal")
    user.choose("mode", "Mode 3")
    shoot(FOLDER / "breathing.png")

    user.choose("mode", "Mode 1")
    user.choose("layout", "One day")
    user.press("envelope")
    ui.slidersGroup.collapsed = False
    user.panel.motion.sliders[0][1].value = 1.3
    shoot(FOLDER / "sliders.png")
    ui.slidersGroup.collapsed = True

    user.choose("plot", "Error by fraction")
    user.press("update")
    shoot(FOLDER / "update.png")
    assert not app.problems, app.problems


if __name__ == "__main__":
    main()
