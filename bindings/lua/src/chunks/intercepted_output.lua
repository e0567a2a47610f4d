-- Sets up a script whose output is captured or redirected, as under the test runner or an editor.
-- All that it prints goes through kscript. `os.exit` ends only the script, since the process has other work.

---@type fun(text: string)
local write = ...

local stream, concat, pack, tostring = {}, table.concat, table.pack, tostring

function stream.write(self, ...)
  write(concat({ ... }))
  return self
end

function stream.flush(self) return self end

function stream.setvbuf() return true end

local globals = _G
globals.io.stdout, globals.io.stderr = stream, stream

function globals.io.write(...) return stream:write(...) end

function globals.print(...)
  local words = pack(...)
  for index = 1, words.n do words[index] = tostring(words[index]) end
  write(concat(words, "\t") .. "\n")
end

function globals.os.exit(code) ks.exit(code == false and 1 or math.tointeger(code) or 0) end
