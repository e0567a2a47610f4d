-- Under the test runner, tells kscript when a script uses files or other programs through Lua's own library.

---@type fun()
local note = ...

local globals = _G
local outward = {
  [globals.io] = { "input", "lines", "open", "output", "popen", "tmpfile" },
  [globals.os] = { "execute", "remove", "rename", "tmpname" },
}

for library, names in pairs(outward) do
  for _, name in ipairs(names) do
    local original = library[name]
    library[name] = function(...)
      note()
      return original(...)
    end
  end
end
