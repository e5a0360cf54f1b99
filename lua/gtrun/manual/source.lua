-- Finds what a Lua file declares, and under which public names, without running it.
--
-- As for LuaLS, `---@class nn.Linear` above a local gives that name to its functions. What a module
-- returns has the module's name, and the first paragraph of the file's comment starts its description.

local comment = require("gtrun.manual.comment")

local ipairs, concat = ipairs, table.concat

---@class gtrun.manual.Entry
---@field name string whole, with dots only
---@field kind "class"|"function"|"value"|"alias"
---@field text string Markdown
---@field usages gtrun.manual.Usage[] with whole names; empty if the parameters say it all
---@field params gtrun.manual.Item[]
---@field returns gtrun.manual.Item[]
---@field verbatim string[]
---@field type? string of a value or an alias
---@field parents? string[]
---@field method? boolean
---@field optional? boolean
---@field hidden? boolean
---@field made? boolean a class that has a constructor
---@field module? boolean it is what a file returns, and so need not be a field of its package
---@field same? string the name of what was assigned to it
---@field line? integer

---@param name? string nil for a comment that stands alone, whose first usage then gives it
---@param kind string
---@param read table a comment, or an item of one
---@return gtrun.manual.Entry?
local function newEntry(name, kind, read)
  local usages, text = comment.splitUsages(read.text)
  name = name or usages[1] and usages[1].name:find("[.:]") and usages[1].name
  if not name then
    return nil
  end
  local prefix = name:match("^.*[.:]") or ""
  for _, usage in ipairs(usages) do
    usage.name = usage.name == "" and name
      or usage.name:find("[.:]") and usage.name
      or prefix .. usage.name
    prefix = usage.name:match("^.*[.:]") or ""
  end
  -- A field that holds a function without `self`, such as a callback, is data.
  local callable = kind == "value"
    and (usages[1] or (read.type or ""):find(read.params and "^fun%(" or "^fun%(self"))
  return {
    name = name:gsub(":", "."),
    kind = callable and "function" or kind,
    method = prefix:find(":") ~= nil or (read.type or ""):find("^fun%(self") ~= nil,
    text = text,
    usages = usages,
    params = read.params or {},
    returns = read.returns or {},
    verbatim = read.verbatim or {},
    type = read.type,
    parents = read.parents,
    optional = read.optional,
    hidden = read.hidden,
  }
end

---@param text string a file's
---@return string summary without the name in front of it
local function summaryOf(text)
  local lines = {}
  for line in text:gmatch("[^\n]*") do
    lines[#lines + 1] = line:match("^%-%- (.+)")
    if not line:find("^%-%- .") then
      break
    end
  end
  return (concat(lines, "\n"):gsub("^gt%.[%w.]+: ", ""))
end

---@param text string
---@param module string
---@return table<string, string> names by variable
local function initialNames(text, module)
  local names = {}
  for variables, values in text:gmatch("\nlocal ([%w_, ]+) = (require%([^\n]*)") do
    local nextValue = values:gmatch("[^, ]+")
    for variable in variables:gmatch("[%w_]+") do
      names[variable] = (nextValue() or ""):match('^require%("(.*)"%)$')
    end
  end
  local returned = (text:match("^.*\nreturn (.*)") or ""):gsub("function%(.*", "")
  for word in returned:gmatch("[%w_]+") do
    local declared = text:find("\nlocal " .. word .. " = {", 1, true)
      or text:find("\nlocal function " .. word .. "(", 1, true)
    if declared then
      names[word] = module
      break
    end
  end
  return names
end

---@param code string a line
---@param module string
---@param names table<string, string>
---@return string? name of what the line defines; a method's has a colon
---@return string? kind
local function declared(code, module, names)
  local variable, rest = code:match("^%s*function ([%w_]+)([.:][%w_.:]+)%(")
  if variable then
    return (names[variable] or variable) .. rest, "function"
  end
  variable, rest = code:match("^%s*([%w_]+)(%.[%w_.]+) =")
  if variable then
    return (names[variable] or variable) .. rest, "value"
  elseif code:find("^return .*function%(") then
    return module, "function"
  end
  return names[code:match("^local function ([%w_]+)")], "function"
end

---@param code string a line
---@param names table<string, string>
---@return string? name of the function or module that the line assigns to something
local function assigned(code, names)
  local value = code:match("^[^=]*= ([^ ,]+),?$") or ""
  local variable, key = value:match("^([%w_]+)(%.[%w_.]+)$")
  return variable and (names[variable] or variable) .. key or value:match('^require%("(.*)"%)$')
end

---@param text string a file's
---@param module string its name, as for `require`
---@return gtrun.manual.Entry[] entries in the file's order, public or not
return function(text, module)
  local entries, names, summary = {}, initialNames(text, module), summaryOf(text)
  local named = false -- whether an entry has the module's name, and so its summary
  local function add(name, kind, read)
    local entry = newEntry(name, kind, read)
    if entry and entry.name == module and not named then
      entry.text = (summary .. "\n\n" .. entry.text):match("^\n*(.*%S)") or ""
      entry.module, named = true, true
    end
    entries[#entries + 1] = entry
    return entry or {}
  end
  local block, number = {}, 0
  local filling -- the class whose table constructor is open
  for line in text:gmatch("[^\n]*") do
    local remark = line:match("^ *%-%-%-(.*)")
    local key = filling and line:match("^  ([%w_]+) = ")
    number, block[#block + 1] = number + 1, remark
    if not remark and (block[1] or key or line:find("^[%a}]")) then
      local read = comment.read(block)
      for _, alias in ipairs(read.aliases) do
        add(alias.name, "alias", alias)
      end
      if read.class then
        names[line:match("^%s*local ([%w_]+)") or line] = read.class
        local class = add(read.class, "class", read)
        class.made = line:find("torch.class(", 1, true) ~= nil or class.usages[1] ~= nil
        for _, field in ipairs(read.fields) do
          add(read.class .. "." .. field.name, "value", field)
        end
      else
        local name, kind = declared(key and filling .. "." .. line:sub(3) or line, module, names)
        local entry = add(name, name and kind or "function", read)
        entry.same, entry.line = assigned(line, names), number
        entry.method = entry.method or line:find("%(self[,)]") ~= nil
      end
      filling, block = line:find("= {$") and read.class or key and filling, {}
    end
  end
  if not named then
    add(module, "class", { text = "", parents = {} })
  end
  return entries
end
