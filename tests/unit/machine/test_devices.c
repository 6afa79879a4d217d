#include "fake_tree.h"

#include "trainrun/base/buffer.h"
#include "trainrun/machine/devices.h"

#define CUDA "CUDA_VISIBLE_DEVICES="
#define ROCR "ROCR_VISIBLE_DEVICES="
#define HIP "HIP_VISIBLE_DEVICES="
#define HABANA "HABANA_VISIBLE_MODULES="
#define ORDER " CUDA_DEVICE_ORDER=PCI_BUS_ID"

/* With `list`, the outcome is the variables set; without, the vendor and each device as ID@BUS/NODE. */
struct device_case {
    const char *env, *list, *expected;
};

static const char *describe_devices(const struct devices *devices)
{
    struct buffer out = {0};
    buffer_format(&out, "%s:", devices->vendor ? devices->vendor : "?");
    for (size_t i = 0; i < devices->count; i++) {
        const struct device *device = &devices->items[i];
        buffer_format(&out, " %s", device->id);
        if (device->pci_address || device->numa_node != -1)
            buffer_format(&out, "@%.2s/%d", device->pci_address + strlen("0000:"), device->numa_node);
    }
    return out.data;
}

static const char *outcome(struct machine *machine, struct device_case input)
{
    struct devices devices;
    struct table changes = {0};
    struct error error;
    machine->env = fake_env(input.env);
    if (!devices_find(machine, &devices, &error) ||
        (input.list && !devices_select(machine, input.list, &devices, &changes, &error)))
        return describe_error(&error);
    return input.list ? words_join(env_entries(NULL, &changes), " ") : describe_devices(&devices);
}

static void check_all(struct machine *machine, const struct device_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        check_case(text_format("%s --devices %s", cases[i].env, cases[i].list ? cases[i].list : "(none)"),
                   outcome(machine, cases[i]), cases[i].expected);
}

static void check_found(struct machine *machine, const char *env, const char *expected)
{
    check_all(machine, &(struct device_case){env, NULL, expected}, 1);
}

/* Cards 0 and 1 are on node 0, cards 2 and 3 on node 1. */
static const char *add_slot(const struct machine *machine, int card)
{
    const char *address = text_format("0000:%02x:00.0", 0x9e + card);
    fake_file(machine, text_format("/sys/bus/pci/devices/%s/numa_node", address), card < 2 ? "0" : "1");
    return address;
}

static void add_nvidia_card(const struct machine *machine, int card, const char *lines)
{
    fake_file(machine, text_format("/proc/driver/nvidia/gpus/%s/information", add_slot(machine, card)),
              text_format("Model: \t\t Fake\n%sDevice Minor: \t %d", lines, 3 - card));
    fake_file(machine, text_format("/dev/nvidia%d", 3 - card), "");
}

/* The minors run against the PCI order. */
static void add_nvidia(const struct machine *machine)
{
    for (int card = 0; card < 4; card++)
        add_nvidia_card(machine, card, text_format("GPU UUID: \t GPU-aa%d-ffff\nGPU Excluded:\t No\n", card));
}

/* The GPUs are nodes 8 to 11, which sort differently as text. */
static void add_amd(const struct machine *machine)
{
    fake_file(machine, "/dev/kfd", "");
    fake_file(machine, "/sys/class/kfd/kfd/topology/nodes/0/properties",
              "simd_count 0\ndrm_render_minor 128");
    for (int card = 0; card < 4; card++) {
        add_slot(machine, card);
        fake_file(machine, text_format("/sys/class/kfd/kfd/topology/nodes/%d/properties", 8 + card),
                  text_format("simd_count 304\nlocation_id %d\ndomain 0\ndrm_render_minor %d\n"
                              "unique_id 1844674407370955160%d",
                              (0x9e + card) << 8 | card % 2, 128 + card, card));
        fake_file(machine, text_format("/dev/dri/renderD%d", 128 + card), "");
    }
}

/* The module ids are 7, 6, 5 and 4. */
static void add_gaudi(const struct machine *machine, const char *prefix, const char *suffix, const char *file)
{
    for (int card = 0; card < 4; card++) {
        fake_file(machine, text_format("%s%d%s/module_id", prefix, card, suffix),
                  text_format("%d", 7 - card));
        fake_file(machine, text_format("%s%d%s/pci_addr", prefix, card, suffix), add_slot(machine, card));
        fake_file(machine, text_format("%s%d", file, card), "");
    }
}

static void without_devices_a_mask_is_taken_at_its_word(void **state)
{
    static const struct device_case cases[] = {
        {"", NULL, "?:"},
        {CUDA "5,2,7", NULL, "NVIDIA: 5 2 7"},
        {CUDA "GPU-aaaa1111,GPU-bbbb2222", NULL, "NVIDIA: GPU-aaaa1111 GPU-bbbb2222"},
        {CUDA "MIG-cccc3333,MIG-GPU-dd/1/0", NULL, "NVIDIA: MIG-cccc3333 MIG-GPU-dd/1/0"},
        {CUDA, NULL, "NVIDIA:"},
        {CUDA "-1", NULL, "NVIDIA:"},
        {CUDA "NoDevFiles", NULL, "NVIDIA:"},
        {CUDA "0,2,-1,1", NULL, "NVIDIA: 0 2"},
        {CUDA "0,\t1,", NULL, "NVIDIA: 0 1"},
        {CUDA "2,3 " ROCR "2,3", NULL, "?: 2 3"},
        {ROCR "2,3", NULL, "AMD: 2 3"},
        {HIP "4", NULL, "AMD: 4"},
        {HABANA "4,5", NULL, "Gaudi: 4 5"},
        {CUDA "0,1x", NULL, "error: '1x' in " CUDA "0,1x is not"},
        {CUDA "0,,1", NULL, "error: '' in"},
        {CUDA "0-3", NULL, "error: '0-3' in"},
        {CUDA "all", NULL, "error: unset the variable to use all"},
        {CUDA "GPU-", NULL, "error: 'GPU-' in"},
        {CUDA "1,01", NULL, "error: names device 01 twice"},
    };
    check_all(*state, cases, COUNT_OF(cases));
}

static void a_selection_stays_within_the_mask(void **state)
{
    static const struct device_case cases[] = {
        {CUDA "5,2,7", "0,1", CUDA "5,2"},
        {CUDA "5,2,7", "2, 0", CUDA "7,5"},
        {CUDA "GPU-aa,GPU-bb", "1", CUDA "GPU-bb" ORDER},
        {CUDA "GPU-aa,GPU-bb", "GPU-bb22", CUDA "GPU-bb" ORDER},
        {CUDA "MIG-a1,MIG-a12", "MIG-a1", CUDA "MIG-a1" ORDER},
        {CUDA "5,2,7", "cpu", CUDA},
        {"", "cpu", ""},
        {"", "0,4-6", CUDA "0,4,5,6" ORDER},
        {"CUDA_DEVICE_ORDER=FASTEST_FIRST", "1", CUDA "1"},
        {CUDA "5,2,7", "5", "error: --devices 5 names device 5, but " CUDA "5,2,7 leaves 3 devices"},
        {CUDA "5,2,7", "GPU-aa", "error: names device GPU-aa"},
        {CUDA "MIG-aa", "MIG-bb", "error: names device MIG-bb"},
        {CUDA, "0", "error: leaves 0 devices; unset CUDA_VISIBLE_DEVICES"},
        {"", "0-2,1", "error: names device 1 twice"},
        {"", "3-1", "error: '3-1' in --devices 3-1"},
        {"", "0-99999999999", "error: below 1024"},
        {"", "0-1023,GPU-a", "error: more devices than the limit of 1024"},
        {"", "0,cpu", "error: 'cpu' in"},
        {"", "-1", "error: '-1' in"},
        {"", "", "error: '' in"},
    };
    check_all(*state, cases, COUNT_OF(cases));
}

static void nvidia_devices_follow_the_pci_order(void **state)
{
    static const struct device_case cases[] = {
        {"", NULL, "NVIDIA: 0@9e/0 1@9f/0 2@a0/1 3@a1/1"},
        {CUDA "3,0 " ROCR "9 " HABANA "9", NULL, "NVIDIA: 3@a1/1 0@9e/0"},
        {CUDA "GPU-AA2,MIG-1", NULL, "NVIDIA: GPU-AA2@a0/1 MIG-1"},
        {CUDA, NULL, "NVIDIA:"},
        {CUDA "6,7", NULL,
         "error: " CUDA "6,7 names device 6, but the usable NVIDIA devices here are: 0,1,2,3"},
        {CUDA "GPU-bb", NULL, "error: names device GPU-bb"},
        {CUDA "GPU-aa", NULL, "error: fits 4 devices"},
        {CUDA "1,GPU-aa1", NULL, "error: twice"},
        {"", "2-3", CUDA "2,3" ORDER},
        {"", "GPU-aa1,MIG-1", CUDA "GPU-aa1,MIG-1" ORDER},
        {CUDA "3,1", "GPU-aa1", CUDA "1"},
        {CUDA "3,1", "GPU-aa0", "error: names device GPU-aa0"},
        {"", "4", "error: this machine has 4 devices"},
        {"", "cpu", CUDA},
    };
    add_nvidia(*state);
    check_all(*state, cases, COUNT_OF(cases));
}

static void selected_devices_keep_their_addresses(void **state)
{
    struct devices devices;
    struct table changes = {0};
    struct error error;
    add_nvidia(*state);
    assert_true(devices_find(*state, &devices, &error));
    assert_true(devices_select(*state, "3,1", &devices, &changes, &error));
    assert_string_equal(describe_devices(&devices), "NVIDIA: 3@a1/1 1@9f/0");
    assert_true(devices_select(*state, "cpu", &devices, &changes, &error));
    assert_int_equal(devices.count, 0);
}

static void forbidden_devices_are_skipped_and_the_rest_renumbered(void **state)
{
    add_nvidia(*state);
    assert_int_equal(chmod(machine_path(*state, "/dev/nvidia3"), 0), 0);
    check_found(*state, "", "NVIDIA: 0@9f/0 1@a0/1 2@a1/1");
    assert_int_equal(unlink(machine_path(*state, "/dev/nvidia1")), 0);
    check_found(*state, "", "NVIDIA: 0@9f/0 1@a1/1");
    fake_link(*state, "/dev/nvidia1", "nowhere");
    add_nvidia_card(*state, 3, "GPU Excluded:\t Yes\n");
    check_found(*state, "", "NVIDIA: 0@9f/0");
}

static void a_uuid_may_belong_to_a_gpu_that_shows_none(void **state)
{
    add_nvidia(*state);
    add_nvidia_card(*state, 1, "GPU UUID: \t GPU-?\n");
    fake_file(*state, "/sys/bus/pci/devices/0000:9e:00.0/numa_node", "-1");
    check_found(*state, CUDA "GPU-bb,GPU-aa0", "NVIDIA: GPU-bb GPU-aa0@9e/-1");
}

static void amd_masks_stack(void **state)
{
    static const struct device_case cases[] = {
        {"", NULL, "AMD: 0@9e/0 1@9f/0 2@a0/1 3@a1/1"},
        {ROCR "3,GPU-fffffffffffffff1", NULL, "AMD: 3@a1/1 GPU-fffffffffffffff1@9f/0"},
        {ROCR "2,3 " HIP "1", NULL, "AMD: 1@a1/1"},
        {ROCR "0,1 " CUDA "0,1", NULL, "AMD: 0@9e/0 1@9f/0"},
        {HIP "2 " CUDA "9", NULL, "AMD: 2@a0/1"},
        {ROCR " " CUDA "0", NULL, "AMD:"},
        {ROCR "2 " CUDA "2", NULL, "error: " ROCR "2 and " CUDA "2 stack"},
        {ROCR "1,2 " HIP "1,2", NULL, "error: set one layer only"},
        {ROCR "4", NULL, "error: the usable AMD devices here are: 0,1,2,3"},
        {"", "1,2", ROCR "1,2"},
        {ROCR "3,2", "1", ROCR "2"},
        {ROCR "2,3 " CUDA "0,1", "1", CUDA "1"},
        {"", "cpu", ROCR},
        {HIP "0", "cpu", HIP "-1"},
    };
    add_amd(*state);
    check_all(*state, cases, COUNT_OF(cases));
    assert_int_equal(unlink(machine_path(*state, "/dev/dri/renderD129")), 0);
    check_found(*state, "", "AMD: 0@9e/0 1@a0/1 2@a1/1");
    assert_int_equal(unlink(machine_path(*state, "/dev/kfd")), 0);
    check_found(*state, "", "?:");
}

static void gaudi_cards_go_by_module_id(void **state)
{
    static const struct device_case cases[] = {
        {"", NULL, "Gaudi: 4@a1/1 5@a0/1 6@9f/0 7@9e/0"},
        {HABANA "7,6", NULL, "Gaudi: 7@9e/0 6@9f/0"},
        {HABANA "0", NULL, "error: the usable Gaudi devices here are: 4,5,6,7"},
        {"", "0,1", HABANA "4,5"},
    };
    fake_file(*state, "/sys/class/accel/accel9/device/vendor", "0x8086");
    fake_file(*state, "/dev/accel/accel9", "");
    check_found(*state, "", "?:");
    add_gaudi(*state, "/sys/class/accel/accel", "/device", "/dev/accel/accel");
    check_all(*state, cases, COUNT_OF(cases));
}

static void the_older_gaudi_driver_is_read_too(void **state)
{
    add_gaudi(*state, "/sys/class/habanalabs/hl", "", "/dev/hl");
    assert_int_equal(unlink(machine_path(*state, "/dev/hl1")), 0);
    check_found(*state, "", "Gaudi: 4@a1/1 5@a0/1 7@9e/0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAKE_TEST(without_devices_a_mask_is_taken_at_its_word),
        FAKE_TEST(a_selection_stays_within_the_mask),
        FAKE_TEST(nvidia_devices_follow_the_pci_order),
        FAKE_TEST(selected_devices_keep_their_addresses),
        FAKE_TEST(forbidden_devices_are_skipped_and_the_rest_renumbered),
        FAKE_TEST(a_uuid_may_belong_to_a_gpu_that_shows_none),
        FAKE_TEST(amd_masks_stack),
        FAKE_TEST(gaudi_cards_go_by_module_id),
        FAKE_TEST(the_older_gaudi_driver_is_read_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
