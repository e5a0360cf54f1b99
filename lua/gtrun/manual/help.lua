-- Shows the reference in the terminal, for a value or for a name.

local contents = require("gtrun.manual.contents")
local index = require("gtrun.manual.index")
local markdown = require("gtrun.manual.markdown")
local readSource = require("gtrun.manual.source")
local torch = require("torch")

local ipairs, next, rawget, type, concat = ipairs, next, rawget, type, table.concat
local getinfo, metatableOf = debug.getinfo, debug.getmetatable

local help = {}

local WIDTH, MOST_MATCHES = 80, 40

local OVERVIEW = [[
Show the reference for a layer, a function or a package:

    ?nn.Linear   ?torch.cat   ?optim   ?x:narrow      at the prompt
    help(nn.Linear)   help(model)   help("conv")      for a value, or a search
    gtrun help nn.Linear                              in a shell

A word that is not a name is searched for. The packages are ]]

---@param name string
---@return string item
local function listItem(name)
  return ("- `%s`: %s"):format(markdown.title(name), markdown.summary(name))
end

---@param package string
---@return string[] parts its names under their headings; none if it is no package
local function packageParts(package)
  local parts = {}
  for _, page in ipairs(contents.pages) do
    for _, section in ipairs(index.sections[page.name]) do
      local keys = {}
      for _, name in ipairs(section.names) do
        local owner, key = index.split(name)
        keys[#keys + 1] = owner == package and key
          or name:sub(1, #package + 1) == package .. "." and name
          or nil
      end
      parts[#parts + 1] = keys[1] and ("- %s: %s"):format(section.title, concat(keys, ", "))
    end
  end
  return parts
end

---@param name string
---@return string
local function entryText(name)
  local entry, owner = assert(index.find(name))
  local isClass = entry.kind == "class"
  if owner ~= index.split(name) then -- inherited; torch's maths is listed as functions
    name = (owner == "torch.Maths" and "torch" or owner) .. "." .. select(2, index.split(name))
  end
  local parts, methods = { markdown.body(name) }, { "Methods:", "" }
  for i, method in ipairs(markdown.methods(name)) do
    local call = markdown.calls(method)[1]:match("[%w_]*%(.*")
    methods[i + 2] = ("- `%s`: %s"):format(call, markdown.summary(method))
  end
  parts[#parts + 1] = methods[3] and concat(methods, "\n")
  local listed = isClass and packageParts(entry.name) or {}
  parts[#parts + 1] = listed[1] and concat(listed, "\n")
  local page = index.pageOf[name] or index.pageOf[index.split(name)]
  parts[#parts + 1] = page and ("See also docs/reference/%s.md."):format(page)
  return (markdown.calls(name)[1] and "" or name .. "\n\n") .. concat(parts, "\n\n")
end

---@type table<string, string>, table<string, string> the titles of each name's section and page
local sectionOf, pageOf = {}, {}
for _, page in ipairs(contents.pages) do
  for _, section in ipairs(index.sections[page.name]) do
    for _, name in ipairs(section.names) do
      sectionOf[name], pageOf[name] = section.title, page.title
    end
  end
end

---@param text string
---@return string text in which case, spacing and the spellings -ise and -ize do not count
local function folded(text)
  return (text:lower():gsub("%s+", " "):gsub("iz", "is"))
end

---@param word string
---@return string[] names with the word in them or their headings; else in their descriptions
local function search(word)
  local all, wanted = index.publicNames(), folded(word):gsub(":", ".")
  local function holds(text)
    return folded(text):find(wanted, 1, true)
  end
  local function matching(test)
    local names = {}
    for _, name in ipairs(all) do
      names[#names + 1] = test(name, index.find(name)) and name or nil
    end
    return names[1] and names
  end
  return matching(function(name, entry)
    if index.pageOf[name] then
      return holds(name) or holds(sectionOf[name] or "")
    end
    return entry.kind == "function" and folded(name):sub(-#wanted - 1) == "." .. wanted -- a method
  end) or matching(function(name, entry)
    return holds(pageOf[name] or "") or holds(entry.text)
  end) or {}
end

---@param word string a name, or a word to search for
---@return string? text nil if nothing matches
local function aboutName(word)
  local name = word:gsub(":", ".")
  local owner = index.split(name)
  local public = index.pageOf[name] or index.pageOf[owner] and index.isDescribed(name)
  if public or help.isPackage(name) then
    return entryText(name)
  end
  local root = name:match("^[^.]*")
  if contents.guides[root] then
    return ("The package %s is described in docs/reference/%s.md."):format(
      root,
      contents.guides[root]
    )
  end
  local names, lines = search(word), {}
  if #names == 1 then
    return entryText(names[1])
  end
  for i = 1, math.min(#names, MOST_MATCHES) do
    lines[i] = listItem(names[i])
  end
  lines[#lines + 1] = #names > MOST_MATCHES and ("\n%d more match."):format(#names - MOST_MATCHES)
    or nil
  return lines[1] and concat(lines, "\n")
end

---Loads nothing: a value that the caller holds has been loaded already.
---@param name string
---@return any
local function loadedValue(name)
  local owner, key = index.split(name)
  if owner == "" then
    return package.loaded[name]
  end
  local holder = owner == "torch.Tensor" and torch.getmetatable("torch.CharTensor")
    or owner == "torch.Storage" and torch.getmetatable("torch.CharStorage")
    or loadedValue(owner)
  if type(holder) ~= "table" then
    return nil
  end
  local class = getmetatable(holder) -- a constructor keeps the methods there
  return rawget(holder, key) or class and rawget(class, "__typename") and rawget(class, key)
end

---Reads the annotations in the file of a script's own function or class.
---@param call function
---@return gtrun.manual.Entry? entry the function's
local function readOwn(call)
  local where, found = getinfo(call, "S"), nil
  local text = where.source:find("^@") and require("pl.file").read(where.source:sub(2))
  for _, entry in ipairs(text and readSource(text:gsub("\r", ""), where.short_src) or {}) do
    found = entry.line == where.linedefined and entry or found
    if not index.get(entry.name) then
      index.add(entry)
    end
  end
  return found
end

---@param class table
---@return string? name of the nearest class that is described
local function describedClass(class)
  while class and rawget(class, "__typename") do
    for _, method in next, class do
      if type(method) == "function" and not index.get(class.__typename) then
        readOwn(method)
      end
    end
    if index.isDescribed(class.__typename) then
      return class.__typename
    end
    class = getmetatable(class)
  end
end

---@param value any
---@return string? name
function help.nameOf(value)
  local meta = metatableOf(value)
  local class = type(value) == "table" and rawget(value, "__typename") and value
    or meta and getmetatable(value)
  if type(class) == "table" and rawget(class, "__typename") then
    return describedClass(class)
  elseif meta and index.pageOf[rawget(meta, "__name")] then
    return meta.__name
  end
  for _, names in ipairs({ contents.packages, index.listed, index.publicNames() }) do
    for _, name in ipairs(names) do
      if rawequal(loadedValue(name), value) then
        return name
      end
    end
  end
  local own = type(value) == "function" and readOwn(value)
  return own and index.isDescribed(own.name) and own.name or nil
end

---@param name string
---@return boolean
function help.isPackage(name)
  return require("pl.tablex").find(contents.packages, name) ~= nil
end

---@param text string Markdown
---@return string text without marks, and with its code indented
local function forTerminal(text)
  text = text:gsub("`+", { ["`"] = "" }):gsub("%*%*", "")
  text = markdown.wrap(text, WIDTH):gsub("```%a*\n(.-)```\n?", function(code)
    return (code:gsub("[^\n]+", "    %0"))
  end)
  return (text:gsub("\n*$", "\n", 1))
end

---@param subject any a value, a name, or a word to search for; nil for an overview
---@return string? text nil if there is nothing about it
function help.text(subject)
  local text
  if subject == nil or subject == "" then
    text = OVERVIEW .. concat(contents.packages, ", ") .. "."
  elseif type(subject) == "string" then
    text = aboutName(subject)
  else
    local name = help.nameOf(subject)
    text = name and entryText(name)
  end
  return text and forTerminal(text)
end

---Prints what the reference says about the subject, or that it says nothing.
---@param subject any as for `text`
function help.show(subject)
  local shown = type(subject) == "string" and "'" .. subject .. "'"
    or "this " .. torch.type(subject)
  io.stdout:write(help.text(subject) or ("The reference has nothing about %s.\n"):format(shown))
end

return help
