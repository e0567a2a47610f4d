-- The work of the Lua interpreter: calls, sorting, strings and short-lived tables.
local function fibonacci(n)
  return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end

local function tree(depth)
  return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end

local function nodes(root)
  return root[1] and 1 + nodes(root[1]) + nodes(root[2]) or 1
end

local sum, state = fibonacci(30), 1

local numbers = {}
for index = 1, 100000 do
  state = (state * 1103515245 + 12345) % 2147483648
  numbers[index] = state
end
table.sort(numbers, function(a, b)
  return a > b
end)

local words = {}
for index = 1, 50000 do
  words[index] = ("%x:%d"):format(numbers[index], index)
end
local text = table.concat(words, " ")
for word in text:upper():gmatch("(%x+):") do
  sum = (sum * 31 + tonumber(word, 16)) % 4294967296
end
sum = sum + select(2, text:gsub("%a%d", "<%0>"))

for _ = 1, 8 do
  sum = sum + nodes(tree(13))
end
print(("checksum %x"):format(sum))
