"""Which key does what, on any keyboard layout.

A key's *position* is the name that it has on a US keyboard. The six flight keys go by position, so that they
keep their shape under the hand. Every other command goes by its letter, so that H is help on Dvorak too.
"""

from collections.abc import Iterable, Mapping

# The direction of each flight key, as right, up and forward.
FLIGHT_KEYS = {
    "w": (0, 0, 1),
    "a": (-1, 0, 0),
    "s": (0, 0, -1),
    "d": (1, 0, 0),
    "q": (0, -1, 0),
    "e": (0, 1, 0),
}
KEY_LABELS = {" ": "Space", "arrowleft": "Left", "arrowright": "Right", "control": "Ctrl", "escape": "Esc"}


class Keyboard:
    """The user's layout, as far as it is known. Until told otherwise, it is a US keyboard."""

    def __init__(self) -> None:
        self._characters: dict[str, str] = {}  # What the key at each position types.

    def learn(self, characters: Mapping[str, str]) -> None:
        """Note what the keys at some positions type. Digits keep their places, even if they need Shift."""
        for position, character in characters.items():
            if len(position) == len(character) == 1 and character.isprintable() and not position.isdigit():
                character = character.lower()
                # The user may have switched layouts, so no other key types this character any longer.
                self._characters = {
                    place: typed for place, typed in self._characters.items() if typed != character
                }
                self._characters[position] = character

    def letter_at(self, position: str) -> str:
        """Return the Latin letter that a key types, for shortcuts such as Ctrl+Z, or else its position."""
        character = self._characters.get(position, position)
        return character if character.isascii() else position

    def command_at(self, position: str, commands: Iterable[str]) -> str | None:
        """Return the one of these command keys that the key at a position stands for."""
        matches = [key for key in commands if self._position_of(key) == position]
        typed = self._characters.get(position)
        if typed in matches:
            return typed
        return matches[0] if matches else None

    def label(self, shortcut: str) -> str:
        """Return a shortcut such as "shift+k" as the user should read it, for the keys that they have."""
        *modifiers, key = shortcut.split("+")
        if "control" not in modifiers:
            position = key if key in FLIGHT_KEYS else self._position_of(key)
            character = self._characters.get(position, position)
            # Keyboards for other scripts have the Latin letters printed on them too.
            key = position if position.isalpha() and not character.isascii() else character
        return "+".join(KEY_LABELS.get(name, name.capitalize()) for name in (*modifiers, key))

    def _position_of(self, key: str) -> str:
        """Return the position of a command's key.

        Where a flight key types the command's letter, the two trade places: on AZERTY, flying forward takes
        the key marked Z, so the command Z moves to the key marked W.
        """
        position = self._position_typing(key)
        for _ in FLIGHT_KEYS:
            if position in FLIGHT_KEYS:
                position = self._position_typing(position)
        return position

    def _position_typing(self, character: str) -> str:
        return next((place for place, typed in self._characters.items() if typed == character), character)
