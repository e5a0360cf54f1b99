-- The reference as definition files for lua-language-server, one for each package.
--
-- The source itself will not do for an editor: its classes load lazily and its constructors are made
-- at run time, so nothing there says that `nn.Linear` can be called, or what that gives.

local contents = require("gtrun.manual.contents")
local index = require("gtrun.manual.index")
local markdown = require("gtrun.manual.markdown")

local ipairs, concat = ipairs, table.concat

---@class gtrun.manual.Definitions
---@field lines string[] of the file that is being written
---@field wanted string[] the types that have been mentioned
---@field seen table<string, boolean>

---@param out gtrun.manual.Definitions
---@param format string
---@param ... any
local function line(out, format, ...)
  out.lines[#out.lines + 1] = format:format(...)
end

---@param out gtrun.manual.Definitions
---@param text string
local function remark(out, text)
  line(out, "---%s", (text:gsub("\n", "\n---")))
end

---@param out gtrun.manual.Definitions
---@param kind string
---@return string kind whose classes and aliases will be defined
local function mention(out, kind)
  for word in kind:gmatch("[%w_]+%.[%w_.]+") do
    if index.get(word) and not out.seen[word] then
      out.wanted[#out.wanted + 1], out.seen[word] = word, true
    end
  end
  return kind
end

---@param usage gtrun.manual.Usage
---@return gtrun.manual.Item[] params those that follow any optional results in front
local function paramsOfUsage(usage)
  local params, text = {}, usage.arguments:gsub("^%b[] ", ""):gsub("%b{}", "options")
  for word, dots in text:gmatch("([%a][%w_]*)(%.?%.?%.?)") do
    local name = dots == "..." and dots or word
    params[#params + 1] = { name = name, type = "any", text = "", optional = name ~= "..." }
    if name == "..." then
      break
    end
  end
  return params
end

---@param out gtrun.manual.Definitions
---@param name string
---@param target string what the definition assigns to, such as "nn.Linear" or "class:forward"
local function defineFunction(out, name, target)
  local entry = assert(index.find(name))
  local usages, params, returns = markdown.signature(name)
  local result = entry.kind == "class" and entry.name or usages[1].result
  local loose = entry.usages[1] or params[1] and params[#params].name == "..."
  if entry.usages[1] then
    params = paramsOfUsage(usages[1])
  end
  if target:find(":") and not entry.method and params[1] and params[1].name == "x" then
    table.remove(params, 1)
  end
  remark(out, markdown.body(name))
  for _, tag in ipairs(entry.kind == "function" and entry.verbatim or {}) do
    remark(out, tag)
  end
  local names, types = {}, {}
  for i, param in ipairs(params) do
    names[i] = param.name
    local mark = param.optional and param.name ~= "..." and "?" or ""
    line(out, "---@param %s%s %s", names[i], mark, mention(out, param.type))
  end
  for i, item in ipairs(result and { { type = result } } or returns) do
    types[i] = mention(out, item.type)
    line(out, "---@return %s", types[i])
  end
  if loose then -- its other forms must not be reported as mistakes
    line(out, "---@overload fun(...: any): %s", types[1] and concat(types, ", ") or "nil")
  end
  line(out, "function %s(%s) end", target, concat(names, ", "))
end

---@param out gtrun.manual.Definitions
---@param class gtrun.manual.Entry
local function defineClass(out, class)
  local parents, methods = concat(class.parents or {}, ", "), {}
  remark(out, markdown.description(class.name))
  line(out, "---@class %s%s", class.name, parents ~= "" and " : " .. mention(out, parents) or "")
  for _, key in ipairs(index.members(class.name)) do
    local member = assert(index.find(class.name .. "." .. key))
    if member.kind == "function" and not member.optional then
      methods[#methods + 1] = key
    else
      local kind, text = mention(out, member.type or "any"), member.text:gsub("%s+", " ")
      line(out, "---@field %s%s %s %s", key, member.optional and "?" or "", kind, text)
    end
  end
  for _, tag in ipairs(class.verbatim) do
    remark(out, tag)
  end
  if index.get(class.name .. ".[any]") or index.get(class.name .. ".[string]") then
    line(out, "---@field [any] any")
  end
  line(out, "local class = {}")
  for _, key in ipairs(methods) do
    local name = class.name .. "." .. key
    local method = index.find(name).method or class.name == "torch.Maths"
    defineFunction(out, name, "class" .. (method and ":" or ".") .. key)
  end
end

---@param out gtrun.manual.Definitions
---@param name string
local function defineType(out, name)
  local entry = assert(index.get(name))
  if entry.kind == "alias" then
    line(out, "---@alias %s %s\n", name, mention(out, assert(entry.type)))
  elseif entry.kind == "class" and entry.name == name then
    line(out, "do")
    defineClass(out, entry)
    line(out, "end\n")
  end
end

---@param out gtrun.manual.Definitions
---@param name string of something in a package
---@param isPackage table<string, boolean>
local function defineMember(out, name, isPackage)
  local entry = assert(index.find(name))
  if isPackage[name] then
    remark(out, markdown.description(name))
    line(out, "%s = {}", name)
  elseif markdown.calls(name)[1] then
    defineFunction(out, name, name)
  elseif entry.kind == "value" then
    remark(out, markdown.description(name))
    line(out, "---@type %s\n%s = nil", mention(out, entry.type or "any"), name)
  end
end

---@return table<string, string> texts by file name
return function()
  local files, isPackage, out = {}, {}, { wanted = {}, seen = {} }
  for _, package in ipairs(contents.packages) do
    isPackage[package], out.seen[package] = true, true
  end
  local names = table.move(contents.packages, 1, #contents.packages, 1, {})
  for _, name in ipairs(index.publicNames()) do
    names[#names + 1] = not isPackage[name] and isPackage[index.split(name)] and name or nil
  end
  local linesOf = {}
  for _, name in ipairs(names) do
    local root = name:match("^[^.]*")
    linesOf[root] = linesOf[root] or { "---@meta " .. root }
    out.lines = linesOf[root]
    defineMember(out, name, isPackage)
    line(out, "")
  end
  for root, lines in pairs(linesOf) do
    files[root .. ".lua"] = concat(lines, "\n") .. "\nreturn " .. root .. "\n"
  end
  out.lines = { "---@meta _" }
  for _, name in ipairs(out.wanted) do -- which grows as they mention others
    defineType(out, name)
  end
  files["types.lua"] = concat(out.lines, "\n")
  return files
end
