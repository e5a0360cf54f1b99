local helpers = require("spec.io.helpers")
local lfs = require("lfs")
local support = require("spec.support")

describe("replacing a checkpoint", function()
  local path = helpers.folder()

  before_each(function()
    torch.save(path("model.t7"), "old")
  end)

  local function run(code, before)
    return support.gtrun("-e " .. support.quote(code:format(path("model.t7"))), before)
  end

  local function assertUntouched()
    assert.equal("old", torch.load(path("model.t7")))
    assert.same({ "model.t7" }, helpers.list(path("")))
  end

  it("keeps the old one when a field cannot be saved", function()
    local object = { torch.ones(1e4), { log = io.stdout } }
    helpers.refuses(
      "cannot save the field [2].log, which is a userdata",
      torch.save,
      path("model.t7"),
      object
    )
    helpers.refuses(
      "the field f, which is a function written in C",
      torch.save,
      path("model.t7"),
      { f = os.time }
    )
    assertUntouched()
  end)

  it("keeps the old one when the disk fills", function()
    for _, call in ipairs({
      "torch.save(%q, t)",
      "gt.io.writeNpy(%q, t)",
      "gt.io.writeSafetensors(%q, {t = t})",
    }) do
      for _, count in ipairs({ 300, 1e5 }) do -- within the write buffer, and beyond it
        local output = run(
          ("require 'gt' t = torch.ones(%d) %s"):format(count, call),
          "trap '' XFSZ; ulimit -f 1;"
        )
        assert.matches("cannot write '.*model.t7': File too large", output)
        assertUntouched()
      end
    end
    helpers.refuses("No space left on device", torch.save, "/dev/full", "anything")
  end)

  it("keeps the old one when the process is killed", function()
    local output = run([[
      local Fatal = torch.class('Fatal')
      function Fatal:write() os.execute('kill -9 $PPID') end
      torch.save(%q, { torch.ones(1e5), Fatal.new() })
      print('survived')]])
    assert.not_matches("survived", output)
    assert.equal("old", torch.load(path("model.t7")))
  end)

  it("keeps the old one when a quiet hook's write has failed", function()
    local Careless = torch.class("Careless", {})
    function Careless:write(file)
      file:quiet():longSize(4):writeLong(1 << 40)
    end
    helpers.refuses(
      "was not saved, as a write failed",
      torch.save,
      path("model.t7"),
      Careless.new()
    )
    assertUntouched()
  end)

  it("keeps permissions, and writes through links", function()
    assert(os.execute("chmod 640 " .. path("model.t7")))
    assert(lfs.link("model.t7", path("latest"), true))
    assert(lfs.link("future.t7", path("next"), true))
    torch.save(path("latest"), "new")
    torch.save(path("next"), "first")
    assert.same({ "new", "first" }, { torch.load(path("model.t7")), torch.load(path("future.t7")) })
    assert.equal("rw-r-----", lfs.attributes(path("model.t7"), "permissions"))
    assert.equal("link", lfs.symlinkattributes(path("latest"), "mode"))
  end)

  it("names what is wrong with the target", function()
    helpers.refuses("none/f': No such file or directory", torch.save, path("none/f"), 1)
    helpers.refuses("Is a directory", torch.save, path(""), 1)
    helpers.refuses("torch.save: expected a name, got a table", torch.save, {}, path("f"))
  end)
end)
