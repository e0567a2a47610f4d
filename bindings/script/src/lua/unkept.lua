-- Lua's own `print` says nothing of a closed pipe or a full disk, and a script that prints in a loop would never end.

---@type fun(cause: string)
local lose = ...

local globals, stdout, write, exit = _G, io.stdout, io.write, ks.exit

---Passes on what a write has given, unless that has failed.
local function checked(ok, cause, ...)
  if ok then return ok, cause, ... end
  lose(cause)
  exit(2)
end

function globals.print(...)
  local words = table.pack(...)
  for index = 1, words.n do words[index] = tostring(words[index]) end
  checked(stdout:write(table.concat(words, "\t"), "\n"))
  checked(stdout:flush())
end

function globals.io.write(...)
  if io.output() ~= stdout then return write(...) end
  return (checked(write(...)))
end

-- For the script's end.
return function()
  local ok, cause = true, nil
  if io.type(stdout) == "file" then ok, cause = stdout:flush() end
  if not ok then lose(cause) end
end
