def set_up(reader):
    reader.fixture("sandbox")
    reader.replay("walkthrough")
