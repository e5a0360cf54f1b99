-- The generated part of docs/reference. `make manual` writes it, and a spec checks that it is fresh.
--
-- Whatever stands above the marker in a page was written by hand, and is kept.

local contents = require("gtrun.manual.contents")
local index = require("gtrun.manual.index")
local markdown = require("gtrun.manual.markdown")

local ipairs, concat = ipairs, table.concat

local pages = {}

local MARKER = "<!-- `make manual` writes the rest of this page from the annotations in lua/. -->"
local WIDTH = 100

---@param name string
---@return string anchor as GitHub makes it from the name's heading
local function anchor(name)
  return "#" .. name:lower():gsub("[^%w_]", "")
end

---@type table<string, string> the heading under which each name stands
local headingOf = {}
for _, name in ipairs(index.listed) do
  headingOf[name] = name
end

---Links the code spans that name another entry.
---@param text string
---@param page string
---@param own string
---@return string
local function linked(text, page, own)
  return (
    text:gsub("(.?)`([%w_.:]+)`", function(before, span)
      local name = span:gsub(":", ".")
      if headingOf[name] and name ~= own and before ~= "(" and before ~= "[" then
        local file = index.pageOf[name] == page and "" or index.pageOf[name] .. ".md"
        return ("%s[`%s`](%s%s)"):format(before, span, file, anchor(name))
      end
    end)
  )
end

---@param parts string[]
---@param level string
---@param name string
---@param page string
local function addEntry(parts, level, name, page)
  if not index.find(name) then
    error(("lua/gtrun/manual/contents.lua lists %s, which no annotation declares"):format(name), 0)
  end
  parts[#parts + 1] = level .. " " .. markdown.title(name)
  parts[#parts + 1] = markdown.wrap(linked(markdown.body(name), page, name), WIDTH)
end

---@param page string
---@return string
local function entriesOf(page)
  local parts = {}
  for _, section in ipairs(index.sections[page]) do
    local links = {}
    for i, name in ipairs(section.names) do
      links[i] = ("[%s](%s)"):format(select(2, index.split(name)), anchor(name))
    end
    parts[#parts + 1] = "## " .. section.title
    parts[#parts + 1] = links[3] and markdown.wrap(concat(links, ", "), WIDTH)
    for _, name in ipairs(section.names) do
      addEntry(parts, "###", name, page)
      for _, method in ipairs(markdown.methods(name)) do
        addEntry(parts, "####", method, page)
      end
    end
  end
  return concat(parts, "\n\n")
end

---@return string
local function tableOfPages()
  local rows = { "| Page | Sections |", "|---|---|" }
  for _, page in ipairs(contents.pages) do
    local titles = {}
    for i, section in ipairs(index.sections[page.name]) do
      titles[i] = section.title
    end
    rows[#rows + 1] = ("| [%s](%s.md) | %s |"):format(page.title, page.name, concat(titles, "; "))
  end
  return concat(rows, "\n")
end

---@param folder string
---@return table<string, string> texts what each file should hold, if it holds anything else
function pages.stale(folder)
  local stale = {}
  local function compare(name, title, generated)
    local file = ("%s/%s.md"):format(folder, name)
    local old = require("pl.file").read(file) or ("# " .. title)
    local head = old:sub(1, (old:find(MARKER, 1, true) or #old + 1) - 1):gsub("%s*$", "")
    local new = ("%s\n\n%s\n\n%s\n"):format(head, MARKER, generated)
    stale[file] = new ~= old and new or nil
  end
  for _, page in ipairs(contents.pages) do
    compare(page.name, page.title, entriesOf(page.name))
  end
  compare("README", "Reference", tableOfPages())
  return stale
end

---@param folder string
function pages.write(folder)
  for file, text in pairs(pages.stale(folder)) do
    assert(require("pl.file").write(file, text))
    io.write("wrote ", file, "\n")
  end
end

return pages
