from crews import commit

from manual.shop import FILES, enter_shop

SPLIT = '''

def split(cents, people):
    """What each person pays."""
    return [cents // people] * people
'''


def set_up(reader):
    root = enter_shop(reader, replies="workflows")
    commit(root, {"till.py": FILES["till.py"] + SPLIT}, "Split a bill")
