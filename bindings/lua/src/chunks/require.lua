-- Lets `require` look beside the script first. `package.path` could not name a folder that has `?` or `;` in it.

---@type string
local folder = ...

local open, loadfile, error = io.open, loadfile, error

table.insert(package.searchers, 2, function(name)
  local path = folder .. name:gsub("%.", "/") .. ".lua"
  local file <close> = open(path)
  if not file then return ("no file '%s'"):format(path) end
  local chunk, cause = loadfile(path)
  if not chunk then error(("error loading module '%s' from file '%s':\n\t%s"):format(name, path, cause), 0) end
  return chunk, path
end)
