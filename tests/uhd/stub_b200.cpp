// A stand-in for a B200 behind the real UHD library and its real Python bindings.
// Each received sample holds its own tick, unless $STUB_RX_FILE names samples to repeat.
// Transmitted samples go to $STUB_TX_FILE. With $STUB_FAULTS set:
// every 7th burst is late and every 11th overflows; every 5th send is short and underflows.
// While the file $STUB_ABORT_FILE exists, receiving aborts the process, as UHD does on USB loss.
// Like the FPGA at decimation 8, it stamps the first burst 335 master clocks after its order,
// and later ones 57.

#include <uhd/device.hpp>
#include <uhd/exception.hpp>
#include <uhd/property_tree.hpp>
#include <uhd/rfnoc/actions.hpp>
#include <uhd/types/ranges.hpp>
#include <uhd/types/sensors.hpp>
#include <uhd/usrp/dboard_eeprom.hpp>
#include <uhd/usrp/mboard_eeprom.hpp>
#include <uhd/usrp/subdev_spec.hpp>
#include <uhd/utils/static.hpp>

#include <chrono>
#include <cmath>
#include <deque>
#include <fstream>
#include <thread>

#include <sys/resource.h>
#include <unistd.h>

using namespace uhd;

static const double RATE = 5e6;
static const int DECIMATION = 8;
static double clock_offset = 0;

static double now() {
    const auto steady = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(steady).count() + clock_offset;
}

static void wait_until(double time) {
    std::this_thread::sleep_for(std::chrono::duration<double>(time - now()));
}

class Receiver : public rx_streamer {
    struct Burst { long long tick, end, late_clocks; int number; };
    std::deque<Burst> bursts;
    int ordered = 0;
    const bool faults = std::getenv("STUB_FAULTS");
    std::vector<uint32_t> replay;

public:
    Receiver() {
        std::ifstream file(std::getenv("STUB_RX_FILE") ? std::getenv("STUB_RX_FILE") : "");
        for (uint32_t sample; file.read(reinterpret_cast<char*>(&sample), 4);) replay.push_back(sample);
    }

    size_t get_num_channels() const override { return 1; }
    size_t get_max_num_samps() const override { return 2040; }
    void post_input_action(const std::shared_ptr<rfnoc::action_info>&, size_t) {}  // UHD 4.8

    void issue_stream_cmd(const stream_cmd_t& command) override {
        if (command.stream_now || command.stream_mode != stream_cmd_t::STREAM_MODE_NUM_SAMPS_AND_DONE)
            throw std::runtime_error("expected a timed burst");
        const long long tick = command.time_spec.to_ticks(RATE);
        const long long late_clocks = ordered == 0 ? 335 : 57;
        bursts.push_back({tick, tick + (long long)command.num_samps, late_clocks, ++ordered});
        if (command.time_spec.get_real_secs() < now()) bursts.back().number = -1;
    }

    size_t recv(const buffs_type& buffers, const size_t room, rx_metadata_t& metadata,
                const double timeout, const bool) override {
        metadata.reset();
        if (std::getenv("STUB_ABORT_FILE") && access(std::getenv("STUB_ABORT_FILE"), F_OK) == 0) {
            const rlimit no_core{0, 0};
            setrlimit(RLIMIT_CORE, &no_core);
            std::thread([] { throw uhd::usb_error(-4, "usb rx6 submit failed"); }).join();
        }
        if (bursts.empty()) {
            wait_until(now() + timeout);
            metadata.error_code = rx_metadata_t::ERROR_CODE_TIMEOUT;
            return 0;
        }
        Burst& burst = bursts.front();
        const bool late = burst.number < 0 || (faults && burst.number % 7 == 0);
        if (late || (faults && burst.number % 11 == 0 && burst.end - burst.tick < 50000)) {
            metadata.error_code = late ? rx_metadata_t::ERROR_CODE_LATE_COMMAND
                                       : rx_metadata_t::ERROR_CODE_OVERFLOW;
            bursts.pop_front();
            return 0;
        }
        const size_t count = std::min<long long>({(long long)room, burst.end - burst.tick, 60000});
        wait_until((burst.tick + count) / RATE);
        uint32_t* samples = static_cast<uint32_t*>(buffers[0]);
        const long long clocks = burst.tick * DECIMATION + burst.late_clocks;
        const long long first = std::llround(double(clocks) / DECIMATION);
        for (size_t n = 0; n < count; n++)
            samples[n] = replay.empty() ? first + n : replay[(first + n) % replay.size()];
        metadata.has_time_spec = true;
        metadata.time_spec = time_spec_t::from_ticks(clocks, RATE * DECIMATION);
        burst.tick += count;
        metadata.end_of_burst = burst.tick == burst.end;
        if (metadata.end_of_burst) bursts.pop_front();
        return count;
    }
};

class Transmitter : public tx_streamer {
    std::ofstream file{std::getenv("STUB_TX_FILE") ? std::getenv("STUB_TX_FILE") : "/dev/null"};
    double sent_until = now();
    int sends = 0, underflows = 0;
    const bool faults = std::getenv("STUB_FAULTS");

public:
    size_t get_num_channels() const override { return 1; }
    size_t get_max_num_samps() const override { return 2040; }
    void post_output_action(const std::shared_ptr<rfnoc::action_info>&, size_t) {}  // UHD 4.8

    size_t send(const buffs_type& buffers, const size_t offered, const tx_metadata_t& metadata,
                const double) override {
        if (metadata.start_of_burst != (sends++ == 0)) throw std::runtime_error("start of burst");
        const bool fault = faults && sends % 5 == 0;
        const size_t count = fault ? offered / 3 : offered;
        underflows += fault;
        file.write(static_cast<const char*>(buffers[0]), count * 8);
        if (metadata.end_of_burst) file.write("THE END.", 8).flush();
        wait_until(sent_until += count / RATE);
        return count;
    }

    bool recv_async_msg(async_metadata_t& metadata, double) override {
        metadata.event_code = async_metadata_t::EVENT_CODE_UNDERFLOW;
        return underflows > 0 && underflows--;
    }
};

class Stub : public device {
    template <class T> void add(const fs_path& path, const T& value) {
        _tree->create<T>(path).set(value);
    }

    void add_side(const std::string& side, double top_gain, double gain_step) {
        const fs_path board = "/mboards/0", dsp = board / (side + "_dsps/0");
        const fs_path front = board / "dboards/A" / (side + "_frontends/A");
        add(board / (side + "_subdev_spec"), usrp::subdev_spec_t("A:A"));
        add(board / (side + "_chan_dsp_mapping"), std::vector<size_t>{0});
        add(board / (side + "_codecs/A/name"), std::string("codec"));
        _tree->create<int>(board / (side + "_codecs/A/gains"));
        add(board / "dboards/A" / (side + "_eeprom"), usrp::dboard_eeprom_t());
        add(dsp / "rate/range", meta_range_t(1e5, 40e6));
        add(dsp / "rate/value", 1e6);
        add(dsp / "freq/range", meta_range_t(-20e6, 20e6));
        add(dsp / "freq/value", 0.0);
        add(front / "name", std::string("FE"));
        add(front / "connection", std::string("IQ"));
        add(front / "use_lo_offset", false);
        add(front / "freq/range", meta_range_t(50e6, 6e9));
        add(front / "freq/value", 1e9);
        add(front / "bandwidth/range", meta_range_t(2e5, 56e6));
        add(front / "bandwidth/value", 56e6);
        add(front / "antenna/options", std::vector<std::string>{"TX/RX", "RX2"});
        add(front / "antenna/value", std::string("TX/RX"));
        add(front / "gain/agc/enable", true);
        add(front / "gains/PGA/range", meta_range_t(0, top_gain, gain_step));
        add(front / "gains/PGA/value", 0.0);
    }

public:
    explicit Stub(const device_addr_t& args) {
        _type = device::USRP;
        _tree = property_tree::make();
        usrp::mboard_eeprom_t eeprom;
        eeprom["serial"] = "STUB";
        add("/name", std::string("B-Series Device"));
        add("/mboards/0/name", std::string("B205mini"));
        add("/mboards/0/eeprom", eeprom);
        add("/mboards/0/tick_rate", args.cast<double>("master_clock_rate", 16e6));
        add("/mboards/0/usb_version", 2);
        clock_offset -= now();
        _tree->create<time_spec_t>("/mboards/0/time/now")
            .set_publisher([] { return time_spec_t(now()); })
            .add_coerced_subscriber([](const time_spec_t& time) {
                clock_offset += time.get_real_secs() - now();
            });
        add_side("rx", 76, 1);
        add_side("tx", 89.75, 0.25);
    }

    rx_streamer::sptr get_rx_stream(const stream_args_t& args) override {
        if (args.cpu_format != "sc16" || args.channels.size() != 1) throw std::runtime_error("args");
        return std::make_shared<Receiver>();
    }

    tx_streamer::sptr get_tx_stream(const stream_args_t& args) override {
        if (args.cpu_format != "fc32" || args.channels.size() != 1) throw std::runtime_error("args");
        return std::make_shared<Transmitter>();
    }

    bool recv_async_msg(async_metadata_t&, double) override { return false; }
};

// It answers to its serial number alone, so that a real radio on the same computer is never opened.
static device_addrs_t find(const device_addr_t& hint) {
    if (hint.get("type", "") != "b200" || hint.get("serial", "") != "STUB") return {};
    return {device_addr_t("type=b200,serial=STUB")};
}

UHD_STATIC_BLOCK(register_stub) {
    device::register_device(
        &find, [](const device_addr_t& args) { return std::make_shared<Stub>(args); }, device::USRP);
}
