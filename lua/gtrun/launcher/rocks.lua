-- The tree that `gtrun install` fills.

local find, format, match, sub = string.find, string.format, string.match, string.sub
local getenv, ipairs, open = os.getenv, ipairs, io.open

local rocks = {}

---@param variable string
---@return string? folder if the variable names one from the root, as XDG requires
local function absolute(variable)
  return match(getenv(variable) or "", "^/.*")
end

---The tree's folder, which need not exist.
rocks.tree = absolute("GTRUN_ROCKS")
  or (absolute("XDG_DATA_HOME") or (getenv("HOME") or "") .. "/.local/share") .. "/gtrun/rocks"

---What the tree adds to package.path and to package.cpath.
rocks.patterns = {
  path = format("%s/share/lua/5.4/?.lua;%s/share/lua/5.4/?/init.lua;", rocks.tree, rocks.tree),
  cpath = rocks.tree .. "/lib/lua/5.4/?.so;",
}

---@type table<string, string> module -> what installs it, where that is not a rock of its name
local SOURCES = {
  audio = "https://github.com/soumith/lua---audio",
  cffi = "cffi-lua",
  coco = "https://github.com/cocodataset/cocoapi",
  lmdb = "https://github.com/eladhoffer/lmdb.torch",
  moses = "moses 1.6.1",
  socket = "luasocket",
  posix = "luaposix",
  stn = "https://github.com/qassemoquab/stnbhwd",
  ["torch-rnn"] = "https://github.com/jcjohnson/torch-rnn",
}

---@type table<string, string> package -> what it needs, and gtrun cannot give it
local OUT_OF_REACH = {}
for need, names in pairs({
  ["Facebook's C++ libraries for LuaJIT"] = "fb fbcunn fbnn fbtorch",
  ["OpenCL tensors"] = "clnn cltorch",
  ["qlua's Qt 4 bindings"] = "qt qtgui qttorch qtuiloader qtwidget",
}) do
  for name in names:gmatch("%S+") do
    OUT_OF_REACH[name] = need
  end
end

---The user's own LUA_PATH comes before the tree; the system's folders and "./" come after it.
local function addPatterns()
  local exists <close> = open(rocks.tree)
  for _, field in ipairs(exists and { "path", "cpath" } or {}) do
    local patterns, ours = package[field], rocks.patterns[field]
    if not find(patterns, ours, 1, true) then
      local padded = ";" .. patterns .. ";./"
      local at = find(padded, ";/usr/local/[^;]*/lua/5%.4/%?") or assert(find(padded, ";%./"))
      package[field] = sub(patterns .. ";", 1, at - 1) .. ours .. sub(patterns, at)
    end
  end
end

---Adds the tree to the search paths, and a last searcher that says how to add to it.
function rocks.install()
  addPatterns()
  table.insert(package.searchers, function(name)
    local root = match(name, "^[%w_-]+")
    if OUT_OF_REACH[root] then
      return format("'%s' needs %s, which gtrun does not have", root, OUT_OF_REACH[root])
    end
    return root
      and not package.loaded[root]
      and format("no rock '%s'; if it is one, try: gtrun install %s", root, SOURCES[root] or root)
  end)
end

return rocks
