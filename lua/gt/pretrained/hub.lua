-- A model on the Hugging Face Hub, whose files are fetched into a cache when first needed.
--
-- The cache has a folder for each model and revision. Besides the model's files it holds `.commit`,
-- so that files fetched months apart belong together, and `.no-NAME` for a file the model lacks.

local download = require("gt.pretrained.download")
local errors = require("gtrun.base.errors")
local paths = require("paths")
local text = require("gt.pretrained.text")

local COMMIT = "^" .. ("%x"):rep(40) .. "$"
local NOT_FOUND, PATIENCE_SECONDS = 404, 30
local HINTS = {
  [401] = "there is no such model, or it needs HF_TOKEN or `hf auth login`",
  [403] = "access is refused; a gated model needs HF_TOKEN or `hf auth login`",
  [404] = "there is no such model, revision or file",
  [429] = "too many requests; try again later",
}

---@param name string
---@return string? value without the space around it; nil if that leaves nothing
local function setting(name)
  return (os.getenv(name) or ""):match("%S.*%f[%s\0]")
end

---@param name string
---@return boolean
local function isOn(name)
  local value = (setting(name) or ""):lower()
  return value == "1" or value == "true" or value == "yes" or value == "on"
end

---@param name string
---@return string? folder
local function folderSetting(name)
  local folder = setting(name)
  return folder and (folder:gsub("^~%f[/\0]", function()
    return setting("HOME")
  end))
end

---@return string? folder
local function userCache()
  return folderSetting("XDG_CACHE_HOME") or setting("HOME") and setting("HOME") .. "/.cache"
end

---@return string? folder of Python's huggingface_hub, which is only read
local function pythonHome()
  return folderSetting("HF_HOME") or userCache() and userCache() .. "/huggingface"
end

---@param op string
---@return string own gtrun's cache of models
---@return string shared Python's
local function caches(op)
  local home = folderSetting("HF_HOME")
  if not pythonHome() then
    errors.raise("%s: set HF_HOME, XDG_CACHE_HOME or HOME to say where models are cached", op)
  end
  return home and home .. "/gtrun" or userCache() .. "/gtrun/models",
    folderSetting("HF_HUB_CACHE") or pythonHome() .. "/hub"
end

---The token in the environment, or else the one that `hf auth login` saved.
---@param op string
---@return string? token
local function accessToken(op)
  if isOn("HF_HUB_DISABLE_IMPLICIT_TOKEN") then
    return nil
  end
  local place = setting("HF_TOKEN") and "HF_TOKEN" or "HUGGING_FACE_HUB_TOKEN"
  local token = setting(place)
  if not token then
    place = folderSetting("HF_TOKEN_PATH") or pythonHome() .. "/token"
    token = paths.filep(place) and text.read(op, place):match("%S.*%f[%s\0]") or nil
  end
  if token and token:find("[^!-~]") then
    errors.raise("%s: %s has a space or another character that no token has", op, place)
  end
  return token
end

---@param part string
---@return string part fit for a URL or as a file's name
local function escape(part)
  return (
    part:gsub("[^%w._-]", function(character)
      return ("%%%02X"):format(character:byte())
    end)
  )
end

---@param name string
---@return string? commit
local function readCommit(name)
  local file <close> = io.open(name)
  return file and (file:read(40) or ""):match(COMMIT)
end

---@class gt.pretrained.Hub : gt.pretrained.Source
---@field revision string
---@field quiet boolean
---@field shared string where Python keeps this model
---@field unreachable? boolean the Hub has not answered, so optional files are no longer asked for
---@field commit? string
---@field cached boolean an earlier run has fetched files of this model
local Hub = {}
Hub.__index = Hub

---@param file string
---@return string? path
function Hub:present(file)
  local own = self.folder .. "/" .. file
  local shared = self.commit and ("%s/snapshots/%s/%s"):format(self.shared, self.commit, file)
  return paths.filep(own) and own or shared and paths.filep(shared) and shared or nil
end

---@param file string
---@return gt.pretrained.Request
function Hub:request(file)
  local endpoint = (setting("HF_ENDPOINT") or "https://huggingface.co"):gsub("/+$", "")
  local token, patience = accessToken(self.op), tonumber(setting("HF_HUB_DOWNLOAD_TIMEOUT") or "")
  local revision, path = escape(self.commit or self.revision), file:gsub("[^/]+", escape)
  return {
    url = ("%s/%s/resolve/%s/%s"):format(endpoint, self.name, revision, path),
    headers = { token and "Authorization: Bearer " .. token },
    patience = math.ceil(math.min(math.max(patience or PATIENCE_SECONDS, 1), 3600)),
    certificates = setting("CURL_CA_BUNDLE") or setting("SSL_CERT_FILE"),
    label = file,
    quiet = self.quiet or isOn("HF_HUB_DISABLE_PROGRESS_BARS"),
  }
end

---@param file string
---@param optional? boolean give nil if the model has no such file, and remember that
---@return string? path
function Hub:fetch(file, optional)
  local op, path, absent =
    self.op, self.folder .. "/" .. file, self.folder .. "/.no-" .. escape(file)
  local offline = isOn("HF_HUB_OFFLINE")
  local pythonsNote = ("%s/.no_exist/%s/%s"):format(self.shared, self.commit, file)
  if
    optional and (offline or self.unreachable or paths.filep(absent) or paths.filep(pythonsNote))
  then
    return nil
  elseif offline then
    local message = "%s: %s is no folder, its %s is not in the cache, and HF_HUB_OFFLINE is set"
    errors.raise(message, op, self.name, file)
  end
  local request = self:request(file)
  local response = download(op, request, path, function()
    text.makeFolder(op, paths.dirname(path))
  end)
  local status = response.status
  if status == NOT_FOUND and optional then
    if paths.dirp(self.folder) then
      text.write(op, absent, "")
    end
    return nil
  elseif status == 0 and optional and self.cached then
    local message = "%s: the Hub cannot be asked whether %s has a %s (%s); using the cached files"
    errors.warnOnce(request.url, message, op, self.name, file, response.problem)
    self.unreachable = true
    return nil
  elseif status ~= 200 then
    local why = response.problem or ("HTTP %d: %s"):format(status, HINTS[status] or "no file came")
    errors.raise(
      "%s: %s is no folder, and %s cannot be fetched (%s)",
      op,
      self.name,
      request.url,
      why
    )
  end
  self.commit = self.commit or (response.headers["x-repo-commit"] or ""):match(COMMIT)
  if self.commit then
    text.write(op, self.folder .. "/.commit", self.commit .. "\n")
  end
  return path
end

---@param op string
---@param name string "owner/model"
---@param options { revision: string, quiet: boolean }
---@return gt.pretrained.Hub
return function(op, name, options)
  local own, shared = caches(op)
  local revision = options.revision
  local folder = ("%s/%s/%s"):format(own, name, escape(revision))
  shared = ("%s/models--%s"):format(shared, (name:gsub("/", "--")))
  local known = readCommit(folder .. "/.commit") or readCommit(shared .. "/refs/" .. revision)
  return setmetatable({
    op = op,
    name = name,
    folder = folder,
    revision = revision,
    quiet = options.quiet,
    shared = shared,
    commit = revision:match(COMMIT) or known,
    cached = known ~= nil or paths.dirp(folder),
  }, Hub)
end
