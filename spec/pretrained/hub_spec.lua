local pretrained = require("gt").pretrained
local refuses = require("spec.support.refuses")
local scratch = require("spec.lua.scratch")
local utils = require("pl.utils")

local hasSocket, socket = pcall(require, "socket")
if not (hasSocket and pcall(require, "gtrun.native.http")) then
  return pending("downloads, which need libcurl and LuaSocket")
end

local COMMIT, BODY = ("c"):rep(40), ("0123456789"):rep(120000)

describe("gt.pretrained, by name", function()
  local getenv, environment, root, home, server, port = os.getenv, nil, nil, nil, nil, nil
  local sys = require("sys")
  local sleep, pauses = sys.sleep, nil

  setup(function()
    local files = { ["microsoft/labels/config.json"] = '{"id2label": {"1": "b", "0": "a"}}' }
    for model in ("plain gated busy outage short flaky changing unsized portal"):gmatch("%S+") do
      files["me/" .. model .. "/data.bin"] = BODY
    end
    files["me/plain/sub/empty"], files["me/plain/vocab.json"] = "", '{"a": 0}'
    files["me/plain/merges.txt"] = ""
    root = scratch.directory(files)
    local script = paths.concat(paths.dirname(paths.thisfile()), "server.lua")
    server = assert(io.popen(("%q %q %q"):format(_G.GTRUN, script, root)))
    port = server:read("l")
  end)

  teardown(function()
    local client = socket.connect("127.0.0.1", port)
    client:send("GET /stop HTTP/1.1\r\n\r\n")
    server:close()
    client:close()
    assert(paths.rmall(root, "yes"))
  end)

  before_each(function()
    home = scratch.directory()
    environment = {
      HF_ENDPOINT = ("http://127.0.0.1:%s/"):format(port),
      HF_HUB_DISABLE_PROGRESS_BARS = "1",
      HOME = home,
    }
    pauses = {}
    function sys.sleep(seconds)
      pauses[#pauses + 1] = seconds
    end
    rawset(os, "getenv", function(name)
      return environment[name]
    end)
  end)

  after_each(function()
    rawset(os, "getenv", getenv)
    sys.sleep = sleep
    os.remove(root .. "/requests")
    assert(paths.rmall(home, "yes"))
  end)

  local function requests()
    return utils.split(utils.readfile(root .. "/requests") or "", "\n")
  end

  local function fetched(model, file, options)
    return utils.readfile(pretrained.file(model, file or "data.bin", options), true)
  end

  it("downloads once, with progress, and keeps later files to the same commit", function()
    environment.HF_HUB_DISABLE_PROGRESS_BARS = nil
    local text = scratch.capture(function()
      pretrained.file("me/plain", "data.bin")
    end)
    assert.matches("^data.bin 100%% 1.2 MB/1.2 MB .*B/s  in 0:%d%d\n$", text)
    local cached = home .. "/.cache/gtrun/models/me/plain/main/data.bin"
    assert.equal(cached, pretrained.file("me/plain", "data.bin"))
    assert.is_true(fetched("me/plain") == BODY)
    assert.equal("", fetched("me/plain", "sub/empty"))
    local second = "/me/plain/resolve/" .. COMMIT .. "/sub/empty"
    assert.same({ "/me/plain/resolve/main/data.bin", second }, requests())
  end)

  it("honours HF_HOME, XDG_CACHE_HOME and a revision", function()
    environment.XDG_CACHE_HOME = home .. "/x"
    local path = pretrained.file("me/plain", "data.bin", { revision = "refs/pr/1" })
    assert.equal(home .. "/x/gtrun/models/me/plain/refs%2Fpr%2F1/data.bin", path)
    assert.same({ "/me/plain/resolve/refs%2Fpr%2F1/data.bin" }, requests())
    environment.HF_HOME = "~/hf"
    assert.equal(
      home .. "/hf/gtrun/me/plain/main/data.bin",
      pretrained.file("me/plain", "data.bin")
    )
  end)

  it("uses what Python's cache has, and asks nothing when offline", function()
    local shared = scratch.directory({
      ["models--me--plain/refs/main"] = COMMIT,
      ["models--me--plain/snapshots/" .. COMMIT .. "/data.bin"] = "Python's",
    })
    environment.HF_HUB_CACHE, environment.HF_HUB_OFFLINE = shared, "TRUE"
    assert.equal("Python's", fetched("me/plain"))
    refuses("vocab.json is not in the cache, and HF_HUB_OFFLINE", fetched, "me/plain", "vocab.json")
    assert.same({}, requests())
    assert(paths.rmall(shared, "yes"))
  end)

  it("asks only once for files that a model need not have", function()
    assert.same({ 1 }, pretrained.tokenizer("me/plain"):encode("a"):totable())
    local asked = requests()
    assert.equal(1, pretrained.tokenizer("me/plain").size)
    assert.same(asked, requests())
    assert.same({ "a", "b" }, pretrained.labels("microsoft/labels"))
  end)

  it("sends HF_TOKEN", function()
    refuses("HTTP 401: there is no such model, or it needs HF_TOKEN", fetched, "me/gated")
    environment.HF_TOKEN = "made\nup"
    refuses("HF_TOKEN has a space", fetched, "me/gated")
    environment.HF_TOKEN = "made-up\n"
    assert.is_true(fetched("me/gated") == BODY)
  end)

  it("resumes a broken transfer", function()
    assert.is_true(fetched("me/flaky") == BODY)
    assert.equal("/me/flaky/resolve/main/data.bin bytes=600000-", requests()[2])
  end)

  it("sends the token that `hf auth login` saved", function()
    paths.mkdir(home .. "/.cache/huggingface")
    utils.writefile(home .. "/.cache/huggingface/token", "made-up\n")
    environment.HF_HUB_DISABLE_IMPLICIT_TOKEN = "1"
    refuses("HTTP 401", fetched, "me/gated")
    environment.HF_HUB_DISABLE_IMPLICIT_TOKEN, environment.HF_TOKEN_PATH = nil, home .. "/other"
    utils.writefile(home .. "/other", "two words")
    refuses("/other has a space", fetched, "me/gated")
    environment.HF_TOKEN_PATH = nil
    assert.is_true(fetched("me/gated") == BODY)
  end)

  it("waits out a busy server, and an outage in the middle of a file", function()
    assert.is_true(fetched("me/busy") == BODY)
    assert.same({ 0.25, 3, 1, 2 }, pauses)
    assert.is_true(fetched("me/outage") == BODY)
    assert.equal("/me/outage/resolve/main/data.bin bytes=600000-", table.remove(requests()))
  end)

  for model, message in pairs({
    down = "data.bin cannot be fetched (HTTP 500",
    short = "ended after 600000 bytes (expected 1200000)",
    changing = "data.bin ended after 600000 bytes (",
    unsized = "ended after 600000 bytes (expected 1200000)",
    portal = "data.bin is a web page",
    absent = "me/absent is no folder, and http://127.0.0.1",
    silent = "data.bin cannot be fetched (",
  }) do
    it("leaves no file when the server is " .. model, function()
      environment.HF_HUB_DOWNLOAD_TIMEOUT = model == "silent" and "1" or nil
      refuses(message, fetched, "me/" .. model)
      assert.same({}, require("pl.dir").getallfiles(home))
    end)
  end

  it("refuses names that are not a model's or a file's", function()
    refuses("'gpt2' is no folder, nor a name like", fetched, "gpt2")
    refuses("'../plain' is no folder", fetched, "../plain")
    refuses("the file to be a relative name", fetched, "me/plain", "../gated/data.bin")
    refuses("revision to be a relative name", fetched, "me/plain", nil, { revision = ".." })
    assert.same({}, requests())
  end)
end)
