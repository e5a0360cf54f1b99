-- Gives back to today's Penlight what scripts used in the releases that came with Torch7.

local ipairs, loadfile, pairs, wrap = ipairs, loadfile, pairs, coroutine.wrap
local getinfo = debug.getinfo

---The lexer once ran in a coroutine, so scripts' own actions yield their tokens.
---@param lexer table
local function acceptYields(lexer)
  local scan = lexer.scan
  local ownSource = getinfo(scan, "S").source
  function lexer.scan(source, matches, filter, options)
    if not matches then
      return scan(source, matches, filter, options)
    end
    local rules, skipped = {}, {}
    for key, value in pairs(filter or { space = true }) do
      skipped[key] = value
    end
    for i, rule in ipairs(matches) do
      local isOwn = getinfo(rule[2], "S").source == ownSource -- scan knows some by identity
      local action = isOwn and rule[2] or function(...)
        return wrap(rule[2])(...)
      end
      rules[i], skipped[action] = { rule[1], action }, skipped[rule[2]]
    end
    return scan(source, rules, skipped, options)
  end
end

return function()
  table.insert(package.searchers, 2, function(name)
    local file = name == "pl.lexer" and package.searchpath(name, package.path)
    local loader = file and loadfile(file)
    return loader and function(...)
      local lexer = loader(...)
      acceptYields(lexer)
      return lexer
    end,
      file
  end)
end
