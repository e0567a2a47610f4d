-- For a test case, which shares the process with others: keeps what it prints, and keeps `os.exit` to itself.

---@type fun(text: string)
local keep = ...

local stream, concat, pack, tostring = {}, table.concat, table.pack, tostring

function stream.write(self, ...)
  keep(concat({ ... }))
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
  keep(concat(words, "\t") .. "\n")
end

function globals.os.exit(code) ks.exit(code == false and 1 or math.tointeger(code) or 0) end
