-- Sets up a script that writes straight to standard output, so that a failed write ends it.
-- Lua's own writes say nothing of a closed pipe or a full disk, and a script that prints in a loop would never end.

---@type fun(error_number: integer)
local note_lost_output = ...

local globals, stdout, exit, os_exit, output, is_file = _G, io.stdout, ks.exit, os.exit, io.output, io.type
local concat, pack, tostring, pcall, error = table.concat, table.pack, tostring, pcall, error
local file = getmetatable(stdout).__index
local write, flush = file.write, file.flush

---Ends the script if a call on standard output has failed, and otherwise passes on what that gave.
local function checked(stream, has_returned, result, ...)
  if not has_returned then error(result, 2) end
  if result or stream ~= stdout then return result, ... end
  local _, error_number = ...
  note_lost_output(error_number)
  exit(2)
end

function file.write(self, ...) return checked(self, pcall(write, self, ...)) end

function file.flush(self) return checked(self, pcall(flush, self)) end

function globals.io.write(...) return checked(output(), pcall(write, output(), ...)) end

function globals.print(...)
  local words = pack(...)
  for index = 1, words.n do words[index] = tostring(words[index]) end
  stdout:write(concat(words, "\t"), "\n"):flush()
end

function globals.os.exit(...)
  if is_file(stdout) == "file" then stdout:flush() end
  os_exit(...)
end

-- kscript calls this function at the script's end, to flush what is left.
return function()
  if is_file(stdout) ~= "file" then return end
  local ok, _, error_number = flush(stdout)
  if not ok then note_lost_output(error_number) end
end
