def set_up(reader):
    reader.fixture("project")
