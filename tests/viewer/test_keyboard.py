"""Keys on layouts other than the US one."""

import pytest

from splatview.viewer.keyboard import FLIGHT_KEYS, Keyboard

US = "qwertyuiop[]asdfghjkl;'zxcvbnm,./"
LAYOUTS = {
    "US": US,
    "Dvorak": "',.pyfgcrl/=aoeuidhtns-;qjkxbmwvz",
    "QWERTZ": "qwertzuiopü+asdfghjklöäyxcvbnm,.-",
    "AZERTY": "azertyuiop^$qsdfghjklmùwxcvbn,;:!",
    "Colemak": "qwfpgjluy;[]arstdhneio'zxcvbkm,./",
    "Russian": "йцукенгшщзхъфывапролджэячсмитьбю.",
}
COMMANDS = list("frvugznxoklpcmh,.[]")


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return dict(zip(US, LAYOUTS[request.param], strict=True))


def test_every_command_is_on_a_key_of_its_own_that_the_advice_names(layout):
    keyboard = Keyboard()
    keyboard.learn(layout)
    found = {
        keyboard.command_at(position, COMMANDS): position for position in US if position not in FLIGHT_KEYS
    }
    assert set(COMMANDS) <= set(found)
    for command in COMMANDS:
        printed_on_key = {layout[found[command]].upper()}
        if not layout["a"].isascii():  # Such a keyboard has the Latin letters as well.
            printed_on_key.add(found[command].upper())
        assert keyboard.label(command) in printed_on_key
    assert keyboard.label("h") == "H"


def test_h_is_help_even_if_the_layout_is_learnt_only_from_that_press(layout):
    position = next((position for position, typed in layout.items() if typed == "h"), "h")
    keyboard = Keyboard()
    keyboard.learn({position: layout[position]})
    assert keyboard.command_at(position, COMMANDS) == "h"
