-- Everything that the bundled packages declare, by name. Loading this reads their source, and runs
-- none of it, so it needs no GPU and no optional library.

local contents = require("gtrun.manual.contents")
local lfs = require("lfs")
local readSource = require("gtrun.manual.source")

local ipairs, pairs, sort = ipairs, pairs, table.sort

local index = {}

local ROOT = debug.getinfo(1, "S").source:match("^@(.*)/gtrun/manual/index%.lua$")

---@type table<string, gtrun.manual.Entry> an entry with several names is under each
local entries = {}
---@type table<string, string[]> the keys of each class or package, in the source's order
local keys = {}

---@param name string
---@return string owner empty if there is none
---@return string key
function index.split(name)
  local owner, key = name:match("^(.*)[.:]([^.:]+)$")
  return owner or "", key or name
end

---@param entry gtrun.manual.Entry
---@return boolean
local function hasText(entry)
  return entry.text ~= "" or entry.returns[1] ~= nil and entry.returns[1].text ~= ""
end

---A class may be declared in several files, and a function both in Lua and in lua/meta. A function
---such as `torch.class` may have the name of its file.
---@param name string
---@param entry gtrun.manual.Entry
local function register(name, entry)
  local known = entries[name]
  if not known then
    local owner, key = index.split(name)
    entries[name], keys[owner] = entry, keys[owner] or {}
    table.insert(keys[owner], key)
  elseif known.kind == "class" and entry.kind == "class" then
    known.text = known.text ~= "" and known.text or entry.text
    for _, list in ipairs({ "parents", "usages", "verbatim" }) do
      known[list] = known[list][1] and known[list] or entry[list]
    end
    known.made = known.made or entry.made
  elseif
    entry.made or hasText(entry) and (not hasText(known) or known.module and not entry.module)
  then
    entries[name] = entry
  end
end

---@param entry gtrun.manual.Entry
function index.add(entry)
  register(entry.name, entry)
  for _, usage in ipairs(entry.usages) do
    register(usage.name:gsub(":", "."), entries[entry.name])
  end
end

---@param relative string a file or a folder under lua/
local function scan(relative)
  local path = ROOT .. "/" .. relative
  if relative:find("%.lua$") then
    local file <close> = assert(io.open(path))
    local module = relative:gsub("%.lua$", ""):gsub("/init$", ""):gsub("/", ".")
    for _, entry in ipairs(readSource(file:read("a"), module)) do
      index.add(entry)
    end
  elseif lfs.attributes(path, "mode") == "directory" then
    local names = {}
    for name in lfs.dir(path) do
      names[#names + 1] = name:find("^%w") and name or nil
    end
    sort(names)
    for _, name in ipairs(names) do
      scan(relative .. "/" .. name)
    end
  end
end

for relative in contents.sources:gmatch("%S+") do
  scan(relative)
end

---A class that a loop defines has a constructor if its parent has.
---@param class? gtrun.manual.Entry
---@return boolean?
local function isMade(class)
  return class and (class.made or isMade(entries[class.parents and class.parents[1]]))
end

for _, entry in pairs(entries) do
  entry.made = isMade(entry)
end

---@param name string
---@return gtrun.manual.Entry? entry declared under just that name
function index.get(name)
  return entries[name]
end

---What a name was assigned from, or an alias that is its type, may hold its description.
---@param entry gtrun.manual.Entry
---@return gtrun.manual.Entry
local function completed(entry)
  local origin = entry.same and not (hasText(entry) or entry.hidden) and index.find(entry.same)
  local alias = entries[entry.type]
  if origin and origin.kind == "function" then
    return origin
  elseif entry.kind ~= "alias" and alias and alias.type and alias.type:find("^fun%(") then
    entry.kind, entry.type = "function", alias.type
    entry.method = entry.method or alias.method
    entry.text = (entry.text .. " " .. alias.text):match("^ ?(.-) ?$")
  end
  return entry
end

---An override with no description of its own is described, or hidden, as what it overrides is.
---@param name string such as "nn.Linear:forward"
---@return gtrun.manual.Entry? entry
---@return string? owner the class that it was found in
function index.find(name)
  local owner, key = index.split(name)
  local own, class = entries[owner == "" and key or owner .. "." .. key], entries[owner]
  local parents = class and class.name ~= owner and { class.name } or class and class.parents
  for _, parent in ipairs(not (own and (own.text ~= "" or own.hidden)) and parents or {}) do
    local inherited, where = index.find(parent .. "." .. key)
    if inherited and (inherited.hidden or not own or hasText(inherited) and not hasText(own)) then
      return inherited, where
    end
  end
  return own and completed(own), owner
end

---@param name string
---@return boolean
function index.isDescribed(name)
  local entry = index.find(name)
  return entry ~= nil and hasText(entry)
end

---@param class string
---@return string[] classes it, and then its ancestors, the nearest first
function index.lineage(class)
  local list, seen = { class }, {}
  for _, name in ipairs(list) do
    for _, parent in ipairs(entries[name] and entries[name].parents or {}) do
      list[#list + 1], seen[parent] = entries[parent] and not seen[parent] and parent or nil, true
    end
  end
  return list
end

---@param owner string a class or a package
---@return string[] keys of its own public functions and fields, without overrides that add nothing
function index.members(owner)
  local members = {}
  for _, key in ipairs(keys[owner] or {}) do
    local entry, where = index.find(owner .. "." .. key)
    local shown = entry and where == owner and not entry.hidden and key:find("^%a")
    shown = shown and not entries[owner .. "." .. key].module
    if entry and shown and (entry.kind == "function" or entry.kind == "value") then
      members[#members + 1] = key
    end
  end
  return members
end

---@class gtrun.manual.Section
---@field title string
---@field names string[]

---@type table<string, string> the page of each name in the table of contents
index.pageOf = {}
---@type string[] those names, in order
index.listed = {}
---@type table<string, gtrun.manual.Section[]> by page
index.sections = {}

---@type table<any, string> the page of each entry, which has one place whatever its names
local placed = {}

---@param page string
---@param section gtrun.manual.Section
---@param name string
local function list(page, section, name)
  local entry, owner = index.find(name), index.split(name)
  section.names[#section.names + 1] = not placed[entry] and name or nil
  index.pageOf[name], placed[entry or name] = placed[entry] or page, placed[entry] or page
  for _, usage in ipairs(entry and entry.usages or {}) do
    index.pageOf[owner .. "." .. select(2, index.split(usage.name))] = page
  end
end

---@param page string
---@param section gtrun.manual.Section
---@param owner string
local function listRest(page, section, owner)
  local public = {}
  for _, key in ipairs(index.members(owner)) do
    public[key] = true
  end
  for _, key in ipairs(keys[owner] or {}) do
    local name = owner .. "." .. key
    if (public[key] or entries[name].made) and not index.pageOf[name] then
      list(page, section, name)
    end
  end
end

local rests = {}
for _, page in ipairs(contents.pages) do
  index.sections[page.name] = {}
  for i, row in ipairs(page) do
    local section, owner = { title = row[1], names = {} }, row[2]
    index.sections[page.name][i] = section
    for key in row[3]:gmatch("%S+") do
      if key == "*" then
        rests[#rests + 1] = { page.name, section, owner }
      else
        list(page.name, section, key == "." and owner or owner .. "." .. key)
      end
    end
  end
end
for _, rest in ipairs(rests) do
  listRest(table.unpack(rest))
end
for _, page in ipairs(contents.pages) do
  for _, section in ipairs(index.sections[page.name]) do
    table.move(section.names, 1, #section.names, #index.listed + 1, index.listed)
  end
end

---@return string[] names every public one, methods included, sorted
function index.publicNames()
  local names = {}
  for name in pairs(index.pageOf) do
    names[name] = true
    local entry = index.find(name)
    local hasMembers = entry and entry.kind == "class" and entry.name == name
    for _, key in ipairs(hasMembers and index.members(name) or {}) do
      names[name .. "." .. key] = true
    end
  end
  local sorted = require("pl.tablex").keys(names)
  sort(sorted)
  return sorted
end

return index
