-- How the build chooses and finds CUDA, against made-up drivers and toolkits.

local scratch = require("spec.lua.scratch")
local shell = require("spec.embed.shell")
local support = require("spec.support")

local SOURCE = paths.cwd()

describe("the build", function()
  local folder

  after_each(function()
    assert(paths.rmall(folder, "yes"))
  end)

  describe("downloads", function()
    local NVIDIA_SMI =
      '#!/bin/sh\ncase $1 in *driver*) echo "$DRIVER";; *) printf "%s\\n" $CARDS;; esac'
    local PIP =
      '#!/bin/sh\n[ "$3" = install ] || exit 0\nfor last; do :; done; mkdir "$last"; exit $FAIL'

    local function fetch(settings, wanted)
      local command = "cd %s; chmod +x bin/*; PATH=$PWD/bin:$PATH %s %s/cmake/wheels/fetch . %s"
      return shell.run(command, folder, settings, support.quote(SOURCE), wanted or "auto")
    end

    local function prepare(found)
      folder = scratch.directory({
        ["bin/nvidia-smi"] = NVIDIA_SMI,
        ["bin/python3"] = PIP,
        ["cuda-choice"] = found,
      })
    end

    for _, case in ipairs({
      { driver = "580.65.06", cards = "7.5 12.0", found = "none", gets = "13" },
      { driver = "570.1", cards = "12.0", found = "none", gets = "12" },
      { driver = "580.1", cards = "8.6 6.1", found = "none", gets = "12" },
      { driver = "580.1", cards = "3.7 8.6", found = "none", gets = "13" },
      { driver = "580.1", cards = "N/A", found = "none", gets = "12" },
      { driver = "550.1", cards = "8.6", found = "13", gets = "12" },
      { driver = "580.1", cards = "8.6", found = "12" },
      { driver = "580.1", cards = "8.6", found = "off" },
      { driver = "550.1", cards = "8.6", found = "given" },
      { driver = "470.1", cards = "8.6", found = "none" },
      { driver = "580.1", cards = "8.6", found = "none", wanted = "0" },
      { driver = "", cards = "", found = "13", wanted = "12", gets = "12" },
    }) do
      local title = "CUDA %s for driver %s and cards %s, where CMake found %s"
      it(title:format(case.gets, case.driver, case.cards, case.found), function()
        prepare(case.found)
        local output, status =
          fetch(("DRIVER=%q CARDS=%q"):format(case.driver, case.cards), case.wanted)
        assert.equal(0, status, output)
        assert.equal(case.gets, output:match("Downloading CUDA (%d+).*in all.- %d%d%d%d MB"))
        assert.equal(case.gets ~= nil, paths.dirp(folder .. "/cuda"))
      end)
    end

    it("once, and keeps what it had if pip fails", function()
      prepare("none")
      fetch("", "13")
      assert.matches("could not be downloaded", (fetch("FAIL=1", "12")))
      assert.same({ "", 0 }, { fetch("", "13") })
      assert.equal("bin\ncuda\ncuda-choice\n", shell.must("ls %s", folder))
    end)
  end)

  describe("finds", function()
    local function toolkit(files, major, runtime, nvrtc, cublas, cudnn)
      files[runtime .. "/include/cuda_runtime_api.h"] = "#define CUDART_VERSION  "
        .. major
        .. "080\n"
      files[runtime .. "/lib/libcudart.so." .. major] = ""
      files[nvrtc .. "/include/nvrtc.h"], files[nvrtc .. "/lib/libnvrtc.so." .. major] = "", ""
      files[cublas .. "/include/cublasLt.h"], files[cublas .. "/lib/libcublasLt.so." .. major] =
        "", ""
      files[cudnn .. "/include/cudnn.h"], files[cudnn .. "/lib/libcudnn.so.9"] = "", ""
      return files
    end

    local function wheels(files)
      local at = "site/nvidia/"
      return toolkit(
        files,
        12,
        at .. "cuda_runtime",
        at .. "cuda_nvrtc",
        at .. "cublas",
        at .. "cudnn"
      )
    end

    -- Gives CMake's output, with the libraries that it chose. `home` is always a whole toolkit.
    local function find(files, root, environment)
      files["find.cmake"] = ([[cmake_minimum_required(VERSION 3.20)
        include("%s/cmake/find_cuda.cmake")
        message("chose ${cuda_libraries}${cuda_missing}")]]):format(SOURCE)
      folder = scratch.directory(toolkit(files, 13, "home", "home", "home", "home"))
      local command = "cd %s; CUDA_HOME=$PWD/home %s cmake -DCUDAToolkit_ROOT=%s -P find.cmake"
      return (
        shell
          .run(command, folder, environment or "", root)
          :gsub(folder:gsub("%p", "%%%0") .. "/", "")
      )
    end

    it("wheels that are installed", function()
      assert.equal(
        "chose site/nvidia/cuda_runtime/lib/libcudart.so.12;site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12;"
          .. "site/nvidia/cublas/lib/libcublasLt.so.12;site/nvidia/cudnn/lib/libcudnn.so.9\n",
        find(wheels({}), "site")
      )
    end)

    it("no part of a given toolkit in another", function()
      local files = wheels({})
      files["site/nvidia/cublas/lib/libcublasLt.so.12"] = nil
      assert.matches("lacks%s+libcublasLt.so.12", find(files, "site"))
    end)

    it("no library of another version than its headers", function()
      local files = toolkit({}, 13, "mixed", "mixed", "mixed", "mixed")
      files["mixed/include/cuda_runtime_api.h"] = "#define CUDART_VERSION 12060\n"
      local output = find(files, "", "CUDA_HOME=$PWD/mixed CUDA_PATH=$PWD/home")
      assert.matches("passing over mixed, which lacks libcudart.so.12", output)
      assert.is_nil(output:match("chose home/.*"):find("mixed"))
    end)
  end)
end)
