-- The manual must hold together once it is installed, away from the sources.

local dir = require("pl.dir")
local files = require("pl.file")
local path = require("pl.path")
local support = require("spec.support")

local INSTALLED = { "^docs/", "^examples", "^README.md$", "^CHANGELOG.md$", "^CONTRIBUTING.md$" }

local function prose(page)
  return (files.read(page):gsub("```.-```", ""):gsub("\n    [^\n]*", ""))
end

-- The anchors of a page's headings, as GitHub makes them.
local function anchorsOf(page)
  local anchors, seen = {}, {}
  for heading in ("\n" .. prose(page)):gmatch("\n#+ ([^\n]+)") do
    local name = heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-")
    anchors[seen[name] and name .. "-" .. seen[name] or name] = true
    seen[name] = (seen[name] or 0) + 1
  end
  return anchors
end

local function isInstalled(file)
  for _, pattern in ipairs(INSTALLED) do
    if file:find(pattern) then
      return path.exists(file)
    end
  end
end

describe("the manual", function()
  it("links only to what is installed, and has a link to each page", function()
    local pages = { "README.md", "CONTRIBUTING.md", table.unpack(dir.getallfiles("docs", "*.md")) }
    local wrong, anchors, reached = {}, {}, { ["README.md"] = true }
    for _, page in ipairs(pages) do
      anchors[page] = anchorsOf(page)
    end
    for _, page in ipairs(pages) do
      for file, anchor in prose(page):gsub("`[^`\n]*`", ""):gmatch("%]%(([^#:)]*)#?([^:)]*)%)") do
        local target = file == "" and page or path.normpath(path.join(path.dirname(page), file))
        reached[target] = reached[target] or target ~= page
        if not isInstalled(target) or anchor ~= "" and not anchors[target][anchor] then
          wrong[#wrong + 1] = ("%s links to %s#%s"):format(page, file, anchor)
        end
      end
    end
    for _, page in ipairs(pages) do
      wrong[#wrong + 1] = not reached[page] and "nothing links to " .. page or nil
    end
    assert.equal("", table.concat(wrong, "\n"))
  end)

  it("has each command and option of --help in the man page", function()
    local page, usage = files.read("docs/gtrun.1"):gsub("\\%-", "-"), support.gtrun("--help")
    for _, pattern in ipairs({ "  (gtrun %l+)", "%-%-[%l-]+" }) do
      assert.matches(pattern, usage)
      for word in usage:gmatch(pattern) do
        assert.matches(word, page, 1, true)
      end
    end
  end)
end)
