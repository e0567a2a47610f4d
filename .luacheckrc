std = "lua54"
max_line_length = 120
read_globals = { "ks" }
exclude_files = { "target" }
-- A set-up script is given the debugger.
files["**/*setup*.lua"].read_globals = { "dbg" }
