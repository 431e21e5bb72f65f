from manual.jotter import enter_jotter

set_up = enter_jotter
