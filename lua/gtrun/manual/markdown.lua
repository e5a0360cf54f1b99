-- An entry of the reference as Markdown, which the pages, the prompt and the editor all show.

local comment = require("gtrun.manual.comment")
local index = require("gtrun.manual.index")

local ipairs, concat = ipairs, table.concat

local markdown = {}

---@param text string
---@return string text with a capital, if it starts with a word and not with a name or a formula
local function capitalised(text)
  return text:find("^%l%l+[ ,]") and text:gsub("^%l", string.upper) or text
end

---@param name string a parameter's. One that is unused starts with "_"; unchecked options are `given`
---@return string
local function shownName(name)
  return name == "given" and "options" or (name:gsub("^_(.)", "%1"))
end

---@param kind? string such as "fun(self: nn.Module, rate?: number): self"
---@return gtrun.manual.Item[] params without `self`
---@return gtrun.manual.Item[] returns
local function signatureOfType(kind)
  local list, result = (kind or ""):match("^fun(%b()):? ?(.*)$")
  local params = {}
  -- Commas inside a parameter's own type are hidden while the list is cut up.
  list = (list or "()"):sub(2, -2):gsub("%b()", "(...)"):gsub("%b{}", "{}"):gsub("%b<>", "")
  for name, mark, type in list:gmatch("([%w_.]+)(%??): ([^,]+)") do
    local param = { name = name, optional = mark == "?", type = type, text = "" }
    params[#params + 1] = name ~= "self" and param or nil
  end
  return params, { (result or "") ~= "" and { name = "", type = result, text = "" } or nil }
end

---How something is called. A class has the signature of its nearest constructor.
---@param name string
---@return gtrun.manual.Usage[] usages none for what cannot be called
---@return gtrun.manual.Item[] params
---@return gtrun.manual.Item[] returns
function markdown.signature(name)
  local entry = assert(index.find(name))
  local usages, params, returns = entry.usages, entry.params, entry.returns
  if entry.kind == "class" then
    for _, class in ipairs(entry.made and index.lineage(entry.name) or {}) do
      local constructor = index.get(class .. ".__init")
      usages, params = index.get(class).usages, constructor and constructor.params or {}
      if constructor and constructor.hidden then
        return {}, {}, {}
      elseif constructor or usages[1] then
        break
      end
    end
  elseif not (params[1] or returns[1]) then
    params, returns = signatureOfType(entry.type)
    params = usages[1] and {} or params
  end
  local shown, words = {}, {}
  for i, param in ipairs(params) do
    if not (i == 1 and (param.name == "self" or entry.kind == "class" and param.type == name)) then
      shown[#shown + 1] = param
      local word = shownName(param.name)
      words[#shown] = param.optional and "[" .. word .. "]" or word
    end
  end
  if not usages[1] and (entry.kind == "function" or entry.made) then
    local arguments = concat(words, ", "):gsub("%], %[", ", "):gsub(", %[", " [, ")
    usages = { { name = name, arguments = arguments } }
  end
  return usages, shown, returns
end

---@param name string
---@return string name with a colon if it is a method
function markdown.title(name)
  local entry = index.find(name)
  return entry and entry.method and name:gsub("%.([^.]*)$", ":%1") or name
end

---Breaks paragraphs and list items into lines. Code is left as it is.
---@param text string
---@param width integer
---@return string
function markdown.wrap(text, width)
  local lines, fenced, hanging = {}, false, nil
  for line in (text .. "\n"):gmatch("([^\n]*)\n") do
    local bullet = line:match("^ *%- ")
    if
      line:find("^```")
      or fenced
      or line == ""
      or line:find("^    ") and not (hanging or bullet)
    then
      fenced, hanging = fenced ~= (line:find("^```") ~= nil), nil
      lines[#lines + 1] = line
    else
      if bullet or not hanging then
        lines[#lines + 1], hanging = bullet or "", (" "):rep(#(bullet or ""))
      end
      -- A lone sign or number must not start a line, where it could start a list or a heading.
      for word in line:sub(#(bullet or "") + 1):gmatch("%S+") do
        local last = lines[#lines]
        if #last == #hanging then
          lines[#lines] = last .. word
        elseif #last + 1 + #word <= width or word:find("^[-+*>=#%d.)]+$") then
          lines[#lines] = last .. " " .. word
        else
          lines[#lines + 1] = hanging .. word
        end
      end
    end
  end
  return concat(lines, "\n")
end

---@param name string
---@return string text its description; a function with none says what it returns
function markdown.description(name)
  local entry = assert(index.find(name))
  local result = entry.returns[1]
  if entry.text == "" and result then
    return ("Returns `%s`: %s."):format(result.name, result.text)
  end
  local text = capitalised(entry.text)
  return text:find("[%w`)]$")
      and not text:find("\n    [^\n]*$")
      and not text:find("```$")
      and text .. "."
    or text
end

---@param name string
---@return string sentence the first of its description
function markdown.summary(name)
  local text = (markdown.description(name) .. "\n\n"):match("^(.-)\n\n"):gsub("%s+", " ")
  return text:match("^(.-[^%u]%.) [%u`]") or text
end

---@param kind string
---@return string kind with its aliases spelt out
local function spelt(kind)
  return (
    kind:gsub("[%w_.]+", function(word)
      local alias = index.get(word)
      return alias and alias.kind == "alias" and alias.type or nil
    end)
  )
end

---@param item gtrun.manual.Item|gtrun.manual.Entry
---@param name string
---@param indent string
---@return string
local function bullet(item, name, indent)
  local kind = item.type
      and item.type ~= "any"
      and item.type ~= "nil"
      and "`" .. spelt(item.type) .. "`"
    or ""
  local head = name == "" and kind
    or "`" .. shownName(name) .. "`" .. (kind ~= "" and " (" .. kind .. ")" or "")
  return indent .. "- " .. head .. (item.text ~= "" and ": " .. item.text:gsub("%s+", " ") or "")
end

---Adds the fields of a table of options or results, whose class has no entry of its own.
---@param lines string[]
---@param kind string
local function addFields(lines, kind)
  local seen = {}
  for word in spelt(kind):gmatch("[%w_.]+") do
    local class = index.get(word)
    local isRecord = class and class.kind == "class" and not index.pageOf[word]
    for _, name in ipairs(isRecord and index.lineage(word) or {}) do
      for _, key in ipairs(index.members(name)) do
        lines[#lines + 1] = not seen[key]
            and bullet(assert(index.get(name .. "." .. key)), key, "  ")
          or nil
        seen[key] = true
      end
    end
  end
end

---@param title string
---@param items gtrun.manual.Item[]
---@return string? list nil if it would say no more than the usage does
local function itemList(title, items)
  local lines, telling = { title, "" }, false
  for _, item in ipairs(items) do
    local count = #lines + 1
    lines[count] = bullet(item, item.name, "")
    addFields(lines, item.type)
    telling = telling or item.text ~= "" or #lines > count or item.type:find('[{"]') ~= nil
  end
  return (telling or title == "Returns:" and #items > 1) and concat(lines, "\n") or nil
end

---@param class gtrun.manual.Entry
---@return string? list
local function fieldList(class)
  local lines, plain = { "Fields:", "" }, {}
  for _, key in ipairs(index.members(class.name)) do
    local name = class.name .. "." .. key
    local field = assert(index.find(name))
    if field.kind == "value" and not index.pageOf[name] then
      lines[#lines + 1] = field.text ~= "" and bullet(field, key, "") or nil
      plain[#plain + 1] = field.text == "" and field.type and "`" .. key .. "`" or nil
    end
  end
  if not lines[3] then
    return plain[1] and "Fields: " .. concat(plain, ", ") .. "."
  end
  lines[#lines + 1] = plain[1] and "- also " .. concat(plain, ", ")
  return concat(lines, "\n")
end

---@param name string
---@return string[] lines each way to call it
function markdown.calls(name)
  local entry, lines = assert(index.find(name)), {}
  local prefix, seen = index.split(name) .. (entry.method and ":" or "."), {}
  for _, usage in ipairs((markdown.signature(name))) do
    local call = ("%s%s(%s)"):format(prefix, select(2, index.split(usage.name)), usage.arguments)
    lines[#lines + 1], seen[call] = not seen[call] and call or nil, true
  end
  return lines
end

---Everything about a name but its title and a class's methods.
---@param name string
---@return string
function markdown.body(name)
  local entry, parts = assert(index.find(name)), {}
  local calls = markdown.calls(name)
  local _, params, returns = markdown.signature(name)
  parts[#parts + 1] = calls[1] and "```text\n" .. concat(calls, "\n") .. "\n```"
  local description = markdown.description(name)
  local before, example = description:match("^(.-)\n*(```lua\n.*)$")
  parts[#parts + 1] = before or description
  local constructor = entry.kind == "class" and index.get(entry.name .. ".__init")
  if constructor and constructor.text ~= "" then
    parts[#parts + 1] = select(2, comment.splitUsages(constructor.text))
  end
  parts[#parts + 1] = itemList("Arguments:", params)
  parts[#parts + 1] = (entry.text ~= "" or returns[2]) and itemList("Returns:", returns) or nil
  parts[#parts + 1] = example
  if entry.kind == "class" then
    parts[#parts + 1] = fieldList(entry)
    local parent = entry.parents and entry.parents[1]
    parts[#parts + 1] = index.pageOf[parent] and ("Inherits from `%s`."):format(parent)
  end
  return concat(parts, "\n\n")
end

---@param name string
---@return string[] names of a class's functions that have no place of their own; one for each entry
function markdown.methods(name)
  local entry, names, seen = assert(index.find(name)), {}, {}
  for _, key in ipairs(entry.kind == "class" and index.members(entry.name) or {}) do
    local member = assert(index.find(entry.name .. "." .. key))
    if
      member.kind == "function" and not (seen[member] or index.pageOf[entry.name .. "." .. key])
    then
      names[#names + 1], seen[member] = entry.name .. "." .. key, true
    end
  end
  return names
end

return markdown
