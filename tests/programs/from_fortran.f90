! Calls each kind of entry point. With an argument, it makes the mistake of that name instead.
program from_fortran
  use, intrinsic :: iso_c_binding
  use callers_mod
  implicit none
  integer, parameter :: dp = c_double, n = 6, m = 5
  type, bind(C) :: point
    real(c_float) :: x, y, z
  end type
  type(point), target :: points(4, 2)
  real(dp), target :: u(0:n + 1, -1:m + 1), lap(n, m)
  character(20) :: mistake
  integer :: i, j, stat

  u = reshape([((real(i**3 + 2 * j**2, dp), i = 0, n + 1), j = -1, m + 1)], shape(u))
  call get_command_argument(1, mistake)
  if (mistake /= "") call make_mistake()
  call arrays()
  call addresses()
  call refusals()
  call types()
  call copies()
  call halos()
  print "(a)", "ok"

contains

  subroutine check(what, holds)
    character(*), intent(in) :: what
    logical, intent(in) :: holds
    if (.not. holds) error stop what
  end subroutine

  subroutine check_laplacian(what)
    character(*), intent(in) :: what
    call check(what, all(nint(lap) == spread([(6 * i + 4, i = 1, n)], 2, m)))
    lap = 0
  end subroutine

  subroutine arrays()
    real(c_float), allocatable, target :: single(:, :), sparse(:, :)
    real(dp), pointer :: turned(:, :)
    call callers_laplace(callers_box([1, 1], [n, m]), u, lap, 1.0_dp)
    call check_laplacian("bounds are kept")
    call check("a variant ran", callers_last_variant() /= "none" .and. len(callers_last_error()) == 0)
    call callers_laplace_f64(callers_box(lbound(lap), ubound(lap)), callers_view(u(:, 0:), lower=[0, 0]), &
                             callers_view(lap), h=1.0_dp, stream=c_null_ptr)
    call check_laplacian("a section with bounds")
    turned(0:, -1:) => u(:, m + 1:-1:-1)
    call callers_laplace(callers_box([1, 1], [n, m]), turned, lap, 1.0_dp)
    call check_laplacian("a reversed pointer")

    allocate(single(0:n + 1, -1:m + 1), source=real(u, c_float))
    allocate(sparse(2 * n, m), source=0.0)
    call callers_laplace(callers_box([1, 2], [n, 2]), single, sparse(2::2, :), 0.5)
    call check("a strided section", nint(sparse(4, 2)) == 64 .and. count(sparse > 0) == n)
    call callers_laplace(callers_box([1, 1], [0, m]), single, sparse(1:0, :), 0.5)
  end subroutine

  subroutine addresses()
    integer(c_int64_t), parameter :: one(2) = 1
    call callers_laplace(callers_box(one, shape(lap, c_int64_t)), callers_f64_2d_t(c_loc(u), shape(u), lower=lbound(u)), &
                         callers_f64_2d_t(c_loc(lap(1, m)), one * [n, m], strides=one * [1, -n]), 1.0_dp)
    call check_laplacian("addresses")
  end subroutine

  subroutine refusals()
    real(dp), pointer :: nothing(:, :) => null()
    call callers_laplace(callers_box([0, 1], [n, m]), u, lap, 1.0_dp, stat=stat)
    call check("out of bounds", stat == CALLERS_OUT_OF_BOUNDS .and. callers_last_variant() == "none")
    call callers_laplace(callers_box([1, 1], [n, m]), u, u, 1.0_dp, stat=stat)
    call check("race", stat == CALLERS_RACE)
    call callers_laplace(callers_box([1, 1], [n, m]), nothing, lap, 1.0_dp, stat=stat)
    call check("null", stat == CALLERS_INVALID_ARGUMENT .and. callers_last_error() == "callers_laplace_f64: u is null")
    call callers_laplace(callers_box([1, 1], [n, m]), callers_f64_2d_t(c_loc(u), [huge(1_c_int64_t), 4_c_int64_t]), &
                         callers_view(lap), 1.0_dp, stat=stat)
    call check("too large", stat == CALLERS_INVALID_ARGUMENT)
  end subroutine

  subroutine types()
    integer(c_int16_t), parameter :: half_two = int(z"4000", c_int16_t), half_four = int(z"4400", c_int16_t)
    integer(c_int16_t), target :: halves(2), half_factor
    integer, target :: whole(3), factor
    logical(c_bool), target :: mask(n)
    whole = [1, 2, 3]
    factor = -2
    call callers_scale(callers_box(2, 3), whole, factor)
    call callers_scale_u32(callers_box(3_c_int64_t, 3_c_int64_t), callers_view(whole), callers_i32_0d_t(c_loc(factor)))
    call check("a scalar in memory", all(whole == [1, -4, 12]))
    halves = half_two
    half_factor = half_two
    call callers_scale_f16(callers_box(1, 1), halves, half_factor)
    call check("half", all(halves == [half_four, half_two]))
    mask = [(i == 2, i = 1, n)]
    call callers_scalars(callers_box(1, n), lap(:, 1), mask, .true., 200, -1_c_int8_t, 2_c_int64_t**40, 3.0)
    call check("scalars", nint(lap(2, 1) - 2.0_dp**40) == 202 .and. nint(lap(3, 1)) == 3)
  end subroutine

  subroutine copies()
    complex(dp), target :: waves(3)
    integer, target :: cube(2, 3, 4), face(3, 4), turned(4, 2, 3)
    type(callers_plan_t) :: plan
    cube = reshape([(i, i = 1, size(cube))], shape(cube))
    call callers_copy(callers_array(face), callers_array(cube(2, :, :)))
    call check("copy", all(face == cube(2, :, :)))
    call callers_copy(callers_array(face), callers_array(cube(:, :, 1)), stat=stat)
    call check("shapes", stat == CALLERS_INVALID_ARGUMENT)
    call callers_permute(callers_array(turned), callers_array(cube), [3, 1, 2])
    call check("permute", all(turned == reshape(cube, shape(turned), order=[2, 3, 1])))

    waves = 0
    call callers_fill(callers_array(waves(::2)), (1.0_dp, 2.0_dp))
    call check("fill", all(nint(aimag(waves)) == [2, 0, 2]))
    call callers_fill(callers_array_t(c_loc(points), point(0, 0, 0), shape(points)), point(1, 2, 3))
    call callers_fill(callers_array_t(c_loc(points), 0.0, [2], byte_strides=[48]), 7.0)
    call callers_fill(callers_array_t(c_loc(points(2, 1)%z), 0.0, [3, 2], strides=[3, 12]), 9.0)
    call check("components", nint(sum(points%x)) == 20 .and. all(nint(points%y) == 2) .and. nint(sum(points%z)) == 60)

    call callers_add([callers_view(lap(:, 1)), callers_view(lap(:, 2))], [callers_view(u(1:n, 0)), callers_view(u(1:n, 1))])
    call check("add", all(nint(lap(:, 2)) == [(2 * i**3 + 2, i = 1, n)]))
    call callers_add([callers_view(lap(:, 1))], [callers_f64_1d_t ::])
    call check("no source", all(nint(lap(:, 1)) == 0))

    call callers_batch_plan(plan, [callers_array(face(:, 1)), callers_array(lap)], &
                            [callers_array(cube(1, :, 4)), callers_array(u(1:n, 1:m))])
    call callers_batch(plan)
    call callers_batch_free(plan)
    call check("batch", all(face(:, 1) == cube(1, :, 4)) .and. all(nint(lap - u(1:n, 1:m)) == 0))
    call callers_batch(plan, stat=stat)
    call check("a freed plan", stat == CALLERS_INVALID_ARGUMENT)
  end subroutine

  subroutine halos()
    integer, target :: field(0:4, 0:4)
    integer, allocatable, target :: buffer(:)
    type(callers_message_t), allocatable :: messages(:)
    type(callers_halo_t) :: halo
    type(callers_plan_t) :: plan
    integer(c_int64_t) :: bytes
    field = reshape([(i, i = 1, size(field))], shape(field))
    halo = callers_halo_t(width=[1, 1, 0], neighbours=6)
    call callers_batch_plan_wrap(plan, [callers_array(field)], halo)
    call callers_batch(plan)
    call callers_batch_free(plan)
    call check("wrap", all(field(0, 1:3) == field(3, 1:3)) .and. all(field(1:3, 4) == field(1:3, 1)))

    halo%walls(1, 2) = .true.
    call callers_batch_messages(messages, bytes, [callers_array(field)], halo)
    call check("messages", all(messages%bytes == [0, 0, 16, 16, 16, 0]) .and. all(messages(5)%direction == [0, 1, 0]))
    allocate(buffer(bytes / 4))
    call callers_batch_plan_pack(plan, [callers_array(field)], halo, callers_array(buffer(2:)), stat)
    call check("a short buffer", stat == CALLERS_OUT_OF_BOUNDS)
    call callers_batch_plan_pack(plan, [callers_array(field)], halo, callers_array(buffer))
    call callers_batch(plan)
    call callers_batch_free(plan)
    call check("pack", all(buffer(1:3) == field(1, 1:3)))
    call callers_batch_plan_unpack(plan, [callers_array(field)], halo, callers_array(buffer))
    call callers_batch(plan)
    call callers_batch_free(plan)
    call check("unpack", all(field(0, 1:3) == field(1, 1:3)))
  end subroutine

  subroutine make_mistake()
    integer(c_int64_t), target :: whole(n, m)
    select case (mistake)
    case ("refused")
      call callers_laplace(callers_box([0, 1], [n, m]), u, lap, 1.0_dp)
    case ("loops")
      call callers_laplace(callers_box(1, n), u, lap, 1.0_dp, stat=stat)
    case ("bounds")
      call callers_laplace(callers_box([1, 1], [n]), u, lap, 1.0_dp)
    case ("shape")
      call callers_add([callers_f64_1d_t(c_loc(u), shape(u))], [callers_f64_1d_t ::])
    case ("strides")
      call callers_fill(callers_array_t(c_loc(u), 0.0_dp, shape(u), [1]), 0.0_dp)
    case ("value")
      call callers_fill(callers_array(u), 1.0)
    case ("types")
      call callers_copy(callers_array(whole), callers_array(lap))
    case ("axes")
      call callers_permute(callers_array(lap), callers_array(u), [1])
    case ("gaps")
      call callers_add([callers_view(lap(1, :))], [callers_f64_1d_t ::])
    case ("lengths")
      call callers_add([callers_view(lap(:, 1))], [callers_view(u(:, 1))])
    case ("component")
      call callers_fill(callers_array(points%y), 1.0)
      call check("callers_mod: this compiler can after all", any(nint(points%y) /= 1))
    end select
  end subroutine

end program
