from manual.shop import enter_shop


def set_up(reader):
    enter_shop(reader, replies="team")
