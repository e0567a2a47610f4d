-- What the scripts share. Everything is printed as JSON, which is the same text in both languages.
local t = {}

function t.load(kernel, options) return ks.load("tests/kernels/" .. kernel .. ".elf", options) end

function t.show(label, value) print(label .. ": " .. ks.json(value)) end

function t.stop(label, stop)
  local result = stop.result == nil and "" or " -> " .. ks.json(stop.result)
  print(label .. ": " .. stop.reason .. " in " .. (stop.func or "nothing") .. ": " .. stop.message .. result)
end

function t.attempt(label, work)
  local ok, result = pcall(work)
  if ok then t.show(label, result) else print(label .. " fails: " .. result:gsub("^%S+%.lua:%d+: ", "")) end
end

return t
